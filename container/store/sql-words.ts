const WORD = String.raw`[a-z_\u0080-\uffff][\w$\u0080-\uffff]*`;
const QUOTED = String.raw`'[^']*'?|"[^"]*"?`;
const escapable = (quote: string): string =>
  String.raw`${quote}[^${quote}\\]*(?:(?:\\[^]|${quote}${quote})[^${quote}\\]*)*${quote}?`;

/** How a database's SQL writes comments and quoted text. */
export interface Syntax {
  /** Matches a comment's start as `comment`, and otherwise skipped text as `skipped`, a quotation, a word or a `;`. */
  tokens: RegExp;
  nestsComments: boolean;
}

function syntax(skipped: string, quoted: string, nestsComments = false): Syntax {
  // After a dot or an @, even `end` is a name.
  const source = String.raw`(?<skipped>${skipped})|(?<comment>/\*)|${quoted}|[.@]?${WORD}|;`;
  return { tokens: new RegExp(source, 'gi'), nestsComments };
}

export const SQLITE_SYNTAX = syntax('--[^\\n]*', String.raw`${QUOTED}|\x60[^\x60]*\x60?|\[[^\]]*\]?`);

export const POSTGRES_SYNTAX = syntax(
  '--[^\\n\\r]*',
  String.raw`e${escapable("'")}|${QUOTED}|(?<tag>\$(?:[a-z_\u0080-\uffff][\w\u0080-\uffff]*)?\$)[^]*?(?:\k<tag>|$)`,
  true,
);

/** The server runs what stands in a comment that starts with an exclamation mark. */
export const MYSQL_SYNTAX = syntax(
  String.raw`(?:--(?=\s)|#)[^\n]*|/\*M?!\d*`,
  String.raw`${escapable("'")}|${escapable('"')}|\x60[^\x60]*\x60?`,
);

function endOfComment(sql: string, from: number, nests: boolean): number {
  const marks = nests ? /\/\*|\*\//g : /\*\//g;
  marks.lastIndex = from;
  for (let depth = 1; depth > 0;) {
    const mark = marks.exec(sql);
    if (!mark) return sql.length;
    depth += mark[0] === '/*' ? 1 : -1;
  }
  return marks.lastIndex;
}

/** The words, in lower case, the quotations and the semicolons of a text. Comments and all else are left out. */
export function* wordsOf(sql: string, { tokens, nestsComments }: Syntax): Generator<string, undefined> {
  for (let position = 0; ;) {
    tokens.lastIndex = position;
    const token = tokens.exec(sql);
    if (!token) return;
    position = tokens.lastIndex;
    if (token.groups!.comment) position = endOfComment(sql, position, nestsComments);
    else if (!token.groups!.skipped) yield token[0].toLowerCase();
  }
}
