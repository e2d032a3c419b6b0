/** The most characters in a column of the type `name`. Three of them, a word and a number fill an InnoDB index's key. */
export const MAX_NAME_LENGTH = 250;

/** Set to 0 by an upsert whose condition does not hold. The server's count cannot tell that from an insert. */
export const UPSERTED = '@mdb_upserted';

/** One of the container's statements, rewritten for MySQL. */
export interface Spelling {
  /** Text, and between it the positions of values. */
  parts: (string | number)[];
  /** The parts, with a `?` for each value. */
  prepared: string;
  kind: 'control' | 'insert' | 'insertIfAbsent' | 'upsert' | 'upsertIf' | 'update' | 'other';
}

const QUOTED_OR_VALUE = /'(?:[^']|'')*'|"(?:[^"]|"")*"|`(?:[^`]|``)*`|\?/g;
const TABLE = /\b(?:from|into|update|delete|(?:straight_)?join|on|table(?: if not exists)?)\s+(?=mdb_)/g;
const ONE_ROW = /^insert into [^(]+\([^()]*\)\s+values \((?!.*\),\s*\()(?!.*\bselect\b)/s;
const DO_NOTHING = /\s+on conflict(?: \([^)]*\))? do nothing\s*$/;
const DO_UPDATE = /\s+on conflict \([^)]*\) do update\s+set\s+(.*?)(?:\s+where\s+(.*))?$/s;

const RESPELLINGS: [RegExp, string | ((...match: string[]) => string)][] = [
  // The setting `completion_type` can make a plain one open another transaction, or hang up.
  [/^(commit|rollback)$/, '$1 and no chain no release'],
  [/^create table .*/s, '$& engine = InnoDB row_format = dynamic'],
  [/\bas bigint\)/g, 'as signed)'],
  [/\blimit \(select (\d+)\)/g, 'limit $1'],
  [/\bexcluded\.(\w+)/g, 'values($1)'],
  [/\((\w+(?:, \w+)+)\) > \(([^()]+)\)/g, (_, columns, values) => after(columns.split(', '), values.split(', '))],
  [/(?<!\b(?:primary|duplicate) )\bkey\b/g, '`key`'],
];

export function quoted(identifier: string): string {
  return `\`${identifier.replaceAll('`', '``')}\``;
}

/** MySQL would read a whole index to compare rows. */
function after([column, ...columns]: string[], [value, ...values]: string[]): string {
  const tie = columns.length > 0 ? ` or ${column} = ${value} and ${after(columns, values)}` : '';
  return `(${column} > ${value}${tie})`;
}

function onDuplicate(assignments: string, condition: string | undefined): string {
  if (condition === undefined) return ` on duplicate key update ${assignments}`;
  const guarded = assignments.split(/,\s*(?=\w+ = )/).map((assignment, index) => {
    const [, column, value] = /^(\w+) = (.*)$/s.exec(assignment)!;
    // Later assignments see the new values, so the condition is judged once, in the first.
    return `${column} = if(${index === 0 ? `${UPSERTED} := (${condition}) is true` : UPSERTED}, ${value}, ${column})`;
  });
  return ` on duplicate key update ${guarded.join(', ')}`;
}

function kindOf(sql: string): Spelling['kind'] {
  if (/^(start transaction|set transaction|commit|rollback|savepoint|release)\b/.test(sql)) return 'control';
  if (/^update\b/.test(sql)) return 'update';
  if (!ONE_ROW.test(sql.replace(DO_UPDATE, ''))) return 'other';
  const upsert = DO_UPDATE.exec(sql);
  if (upsert) return upsert[2] === undefined ? 'upsert' : 'upsertIf';
  return DO_NOTHING.test(sql) ? 'insertIfAbsent' : 'insert';
}

/**
 * Rewrites the store's SQL for MySQL, and never the application's. With `database` the `mdb_` tables are named in full,
 * so that no `USE` can hide them. SQL that no rule here covers is left for the server to refuse.
 */
export function spell(given: string, database?: string): Spelling {
  const setAside: (string | number)[] = [];
  const mark = (part: string | number): string => `\0${setAside.push(part) - 1}\0`;
  let position = 0;
  let sql = given.trim().replace(QUOTED_OR_VALUE, (token) => {
    if (token === '?') return mark(position++);
    // In one of MariaDB's modes, '' is null.
    if (token === "''") return mark("_utf8mb4 x''");
    return mark(token.startsWith('"') ? quoted(token.slice(1, -1).replaceAll('""', '"')) : token);
  });
  const kind = kindOf(sql);
  // INSERT IGNORE would also pass over every other error. A plain one fails alone, and leaves the transaction open.
  if (kind === 'insertIfAbsent') sql = sql.replace(DO_NOTHING, '');
  else if (kind.startsWith('upsert')) sql = sql.replace(DO_UPDATE, (_, set, where) => onDuplicate(set, where));
  for (const [pattern, replacement] of RESPELLINGS) sql = sql.replace(pattern, replacement as string);
  if (database !== undefined) sql = sql.replace(TABLE, (keyword) => `${keyword}${mark(quoted(database))}.`);
  const parts = sql.split('\0').map((part, index) => (index % 2 ? setAside[Number(part)]! : part));
  return { kind, parts, prepared: parts.map((part) => (typeof part === 'string' ? part : '?')).join('') };
}
