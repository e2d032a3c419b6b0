import { MdbError } from '../../../beans/errors';
import { parse, SyntaxError as GrammarError } from './parser.generated';
import type { ArithmeticOperator, Comparator, Value } from './values';

const MAX_LENGTH = 10_000;
const MAX_DEPTH = 100;
const QUOTED_AROUND = 40;

/** `at` is the offset in the selector. Chains of one precedence are lists, so that their length costs no stack. */
export type Expression = { at: number } & (
  | { kind: 'literal'; value: Value }
  | { kind: 'identifier'; name: string }
  | { kind: 'sign'; operator: '+' | '-'; operand: Expression }
  | { kind: 'arithmetic'; first: Expression; steps: [ArithmeticOperator, Expression][] }
  | { kind: 'comparison'; subject: Expression; operator: Comparator; other: Expression }
  | { kind: 'between'; subject: Expression; negated: boolean; low: Expression; high: Expression }
  | { kind: 'in'; subject: Expression; negated: boolean; values: string[] }
  | { kind: 'like'; subject: Expression; negated: boolean; pattern: string; escape: string | null }
  | { kind: 'null'; subject: Expression; negated: boolean }
  | { kind: 'not'; operand: Expression }
  | { kind: 'and' | 'or'; operands: Expression[] }
);

export class InvalidSelectorError extends MdbError {
  /** Of the character at fault, from 1. */
  readonly position: number;

  constructor(selector: string, at: number, reason: string) {
    const [from, to] = [Math.max(0, at - QUOTED_AROUND), at + QUOTED_AROUND];
    const excerpt = (from > 0 ? '...' : '') + selector.slice(from, to) + (to < selector.length ? '...' : '');
    super('MDB_INVALID_SELECTOR', `Invalid selector ${JSON.stringify(excerpt)} at position ${at + 1}: ${reason}`);
    this.position = at + 1;
  }
}

/** What people write out of habit from other languages. */
const REMEDIES: [RegExp, string][] = [
  [/^!=/, 'write <> for "not equal"'],
  [/^&&/, 'write AND'],
  [/^\|\|/, 'write OR'],
  [/^=/, 'write a single = for "equal"'],
  [/^["‘’“”]/, "put text in single quotes, as in 'gold'"],
  [/^null\b/i, 'write IS NULL or IS NOT NULL'],
];

/** An empty selector has no tree. */
export function parseSelector(selector: string): Expression | null {
  if (selector.length > MAX_LENGTH) {
    throw new InvalidSelectorError(selector, MAX_LENGTH, `it is longer than ${MAX_LENGTH} characters`);
  }
  try {
    return parse(selector, { maxDepth: MAX_DEPTH });
  } catch (error) {
    if (!(error instanceof GrammarError)) throw error;
    const { message, location } = error as unknown as { message: string; location: { start: { offset: number } } };
    const at = location.start.offset;
    const remedy = REMEDIES.find(([habit]) => habit.test(selector.slice(at)))?.[1];
    const reason = message.replace(/^Expected/, 'expected').replace(/\.$/, '');
    throw new InvalidSelectorError(selector, at, remedy ? `${reason}; ${remedy}` : reason);
  }
}
