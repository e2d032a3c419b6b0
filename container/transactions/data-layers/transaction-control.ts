import { IllegalStateError } from '../../../beans/errors';
import type { Database, TransactionModes } from '../../store/database';
import { clientOf } from '../../store/knex-internals';
import { SYNTAXES, wordsOf } from './sql-words';

/** A text that begins or ends a transaction or a savepoint. It is `other` unless it is one statement of a usual form. */
export type Control =
  | { kind: 'begin'; modes: string }
  | { kind: 'commit' | 'rollback' | 'other' }
  | { kind: 'savepoint' | 'release' | 'rollback to'; name: string };

const MAY_CONTROL = /begin|start|commit|end|abort|rollback|savepoint|release|prepare|xa/i;
const PLAIN_START = /^\s*(select|insert|update|delete|with)\b/i;
const CONTROLS = /^(begin|start transaction|commit|end|abort|rollback|savepoint|release|prepare transaction|xa)( |$)/;
const DEFINES_ROUTINE =
  /^(create|alter) (?!(table|view|index|unique|type) )(\S+ ){0,8}?(trigger|function|procedure|event) /;
const ANONYMOUS_BLOCK = /^begin not atomic( |$)/;
/** In a routine, these follow an END that closes no BEGIN or CASE. */
const LOOPS = new Set(['if', 'loop', 'while', 'repeat', 'for']);
/** More than any statement needs to show what it is. */
const HEAD_WORDS = 16;

/** How a word changes the number of open blocks in a routine's body. */
function nesting(word: string, previous: string): number {
  if (previous === 'end' && word === 'case') return 0;
  if (previous === 'end' && LOOPS.has(word)) return 1;
  return word === 'begin' || word === 'case' ? 1 : word === 'end' ? -1 : 0;
}

/** The first words of each statement. The body of a trigger or a routine belongs to the statement that defines it. */
function headsOf(words: Iterable<string>): string[] {
  const heads: string[][] = [[]];
  let blocks: number | undefined;
  let previous = '';
  for (const word of words) {
    const head = heads.at(-1)!;
    if (word === ';' && (blocks ?? 0) <= 0) {
      heads.push([]);
      blocks = undefined;
    } else {
      if (head.length < HEAD_WORDS) head.push(word);
      if (blocks !== undefined) blocks += nesting(word, previous);
      else if (word === 'begin' && DEFINES_ROUTINE.test(head.join(' '))) blocks = 1;
      else if (word === 'atomic' && ANONYMOUS_BLOCK.test(head.join(' '))) blocks = 1;
    }
    previous = word;
  }
  return heads.filter((head) => head.length > 0).map((head) => head.join(' '));
}

function controls(head: string): boolean {
  const [first, second] = head.split(' ');
  return (
    CONTROLS.test(head) &&
    !ANONYMOUS_BLOCK.test(head) &&
    !(first === 'end' && (LOOPS.has(second!) || second === 'case'))
  );
}

function parse(statement: string): Control {
  const words = statement.replace(/^(\w+) (work|transaction)\b/, '$1');
  if (words === 'commit' || words === 'end') return { kind: 'commit' };
  if (words === 'rollback' || words === 'abort') return { kind: 'rollback' };
  const [, modes] = /^(?:begin|start) ?(.*)$/s.exec(words) ?? [];
  if (modes !== undefined) return { kind: 'begin', modes };
  const [, kind, name] = /^(savepoint|release|rollback to) (?:savepoint )?["`]?(.+?)["`]?$/s.exec(words) ?? [];
  return name ? { kind: kind as 'savepoint' | 'release' | 'rollback to', name } : { kind: 'other' };
}

/**
 * What a text would do to the transaction, as far as its words show. A procedure that commits does not show, so the
 * connection also watches what the server reports.
 */
export function controlIn(sql: string, database: Database): Control | undefined {
  if ((PLAIN_START.test(sql) && !sql.includes(';')) || !MAY_CONTROL.test(sql)) return undefined;
  const heads = headsOf(wordsOf(sql, SYNTAXES[clientOf(database.knex).driverName]!));
  if (!heads.some(controls)) return undefined;
  return heads.length === 1 ? parse(heads[0]!) : { kind: 'other' };
}

/** Reads what follows BEGIN or SET TRANSACTION. */
export function modesIn(words: string): TransactionModes {
  const text = words.toLowerCase().replace(/[\s,]+/g, ' ');
  const [level = '', isolationLevel] = /isolation level (serializable|\w+ \w+)/.exec(text) ?? [];
  const unknown = text
    .replace(level, '')
    .replace(/read (only|write)|not deferrable/g, '')
    .trim();
  if (unknown) throw controlRefused(`inside a bean, a transaction cannot be begun with "${unknown}"`);
  return { ...(isolationLevel && { isolationLevel }), readOnly: text.includes('read only') } as TransactionModes;
}

export function controlRefused(remedy: string): IllegalStateError {
  return new IllegalStateError(`The container begins and ends transactions, not SQL; ${remedy}`);
}
