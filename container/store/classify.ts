import { wordsOf, type Syntax } from './sql-words';

/** A text that begins or ends a transaction or a savepoint. Any but one usual statement is `other`. */
export type Control =
  | { kind: 'begin'; modes: string }
  | { kind: 'commit' | 'rollback' | 'other' }
  | { kind: 'savepoint' | 'release' | 'rollback to'; name: string };

/**
 * What the words of an application's SQL show. On a server any statement may call a function, so a `query` may still
 * write, lock rows or change a setting, and no guarantee may rest on its not doing so.
 */
export interface Classified {
  /** `unknown` covers the call of a procedure, and a text of several statements. */
  kind: 'query' | 'change' | 'setting' | 'definition' | 'unknown';
  /** The first words, in lower case. Empty for a text of several statements. */
  head: string;
  control: Control | undefined;
  /** It is meant to leave something in its session, such as a setting, a variable or a lock. */
  usesSession: boolean;
}

const KINDS: [Classified['kind'], RegExp][] = [
  ['query', /^(select|values|explain|show|with)( |$)/],
  ['change', /^(insert|update|delete|replace|merge) /],
  ['setting', /^(set(?! (password|statement) )|reset(?! (master|slave|replica|binary)\b)|use|pragma|attach) /],
  ['setting', /^(create|drop)( or replace)? temp(orary)? /],
  ['definition', /^(create|drop(?! prepare )|alter|rename|truncate|lock|grant|revoke|flush|(un)?install) /],
  ['definition', /^(optimize|repair|check|analyze (table|local|no_write_to_binlog)|set password)( |$)/],
];
const COMMON_VERB = /^\s*(select|insert|update|delete)\s/i;
const CHANGES = /\b(insert|update|delete|replace|merge)\b/i;
const USES_SESSION = /set_config|advisory_lock|get_lock|:=|into\s*@/i;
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

export function classify(sql: string, syntax: Syntax): Classified {
  const usesSession = USES_SESSION.test(sql);
  const verb = sql.includes(';') ? undefined : COMMON_VERB.exec(sql)?.[1]!.toLowerCase();
  if (verb) return { kind: verb === 'select' ? 'query' : 'change', head: verb, control: undefined, usesSession };
  const heads = headsOf(wordsOf(sql, syntax));
  const head = heads.length === 1 ? heads[0]! : '';
  return {
    kind: head.startsWith('with ') && CHANGES.test(sql) ? 'change' : kindOf(head),
    head,
    control: !heads.some(controls) ? undefined : head ? parse(head) : { kind: 'other' },
    usesSession: usesSession || heads.some((each) => kindOf(each) === 'setting'),
  };
}

function kindOf(head: string): Classified['kind'] {
  return KINDS.find(([, start]) => start.test(head))?.[0] ?? 'unknown';
}
