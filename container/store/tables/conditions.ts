import { storable } from '../../util/text';
import type { Value } from '../database';
import { marks } from './sql';

export interface Condition {
  sql: string;
  values: Value[];
}

export function joined(operator: 'and' | 'or', conditions: (Condition | false | undefined)[]): Condition {
  const given = conditions.filter((condition) => !!condition);
  return {
    sql: `(${given.map(({ sql }) => sql).join(` ${operator} `)})`,
    values: given.flatMap(({ values }) => values),
  };
}

export function among(column: string, values: Value[]): Condition {
  return { sql: values.length > 0 ? `${column} in (${marks(values)})` : '1 = 0', values };
}

/** Unlike LIKE, this has no wildcards, and minds the letter case on every database. */
export function contains(column: string, text: string): Condition {
  return { sql: `length(replace(${column}, ?, ?)) <> length(${column})`, values: [storable(text, text.length), ''] };
}

/** To end a WHERE with: that one of the columns contains the text, if there is any. */
export function searching(columns: string[], text: string | undefined): Condition {
  if (!text) return { sql: '', values: [] };
  const { sql, values } = joined(
    'or',
    columns.map((column) => contains(column, text)),
  );
  return { sql: `and ${sql}`, values };
}
