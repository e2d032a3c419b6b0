import { createHash } from 'node:crypto';
import { stringOf } from './expressions';
import type { Call, Expression, JavaType, SourceFile } from './syntax';

// What is read from method bodies is read from their tokens, which new versions of Java leave as they are.

const TOKEN = new RegExp(
  [
    /"""(?:[^\\]|\\[^])*?(?:"""|$)/,
    /"(?:[^"\\\n]|\\.)*"?|'(?:[^'\\\n]|\\.)*'?/,
    /\/\/.*|\/\*[^]*?(?:\*\/|$)/,
    /[\w$\u00a1-\ufefe]+|->|\S/,
  ]
    .map(({ source }) => source)
    .join('|'),
  'g',
);
const NAME = /^[\p{ID_Start}_$][\p{ID_Continue}$.]*$/u;

export interface Token {
  text: string;
  index: number;
}

/** Without comments. */
export function tokensOf(code: string): Token[] {
  const tokens: Token[] = [];
  for (let match = TOKEN.exec(code); match; match = TOKEN.exec(code)) {
    const text = match[0];
    if (text[0] !== '/' || text.length === 1) tokens.push({ text, index: match.index });
  }
  return tokens;
}

/**
 * The same text with every block of statements blanked and module imports made wildcards, so that a grammar which is
 * older than the code still finds the declarations, at the same places.
 */
export function declarationsOnly(code: string, tokens: Token[]): string {
  let result = '';
  let parentheses = 0;
  let declaresType = false;
  for (let at = 0; at < tokens.length; at++) {
    const { text, index } = tokens[at]!;
    const previous = tokens[at - 1]?.text ?? '';
    if (text === '(') parentheses++;
    if (text === ')') parentheses--;
    if (/^(class|interface|enum|record)$/.test(text) && parentheses === 0 && previous !== '.')
      declaresType ||= NAME.test(tokens[at + 1]?.text ?? '');
    // Inside parentheses, any other brace opens an annotation's list.
    if (text === '{' && (parentheses === 0 ? !declaresType : previous === ')' || previous === '->')) {
      at = closing(tokens, at, '{', '}');
      const body = code.slice(index + 1, tokens[at]?.index);
      result += code.slice(result.length, index + 1) + body.replace(/[^\n]+/g, ({ length }) => ' '.repeat(length));
    }
    if (parentheses === 0 && (text === '{' || text === ';')) declaresType = false;
  }
  return (result + code.slice(result.length)).replace(
    /\b(import\s+)module(\s+[\w.]+)(?=\s*;)/g,
    (_, keyword: string, name: string) => `${keyword}    ${name}.*`,
  );
}

export function namesIn(code: string, tokens: Token[]): Pick<SourceFile, 'mentions' | 'words'> {
  const [mentions, words] = [new Map<string, number>(), new Map<string, number>()];
  let line = 1;
  let lineEnd = code.indexOf('\n');
  let inImport = false;
  let packageName: string | undefined = '';
  tokens.forEach(({ text, index }, at) => {
    for (; lineEnd >= 0 && lineEnd < index; line++) lineEnd = code.indexOf('\n', lineEnd + 1);
    inImport = text === 'import' || (inImport && text !== ';');
    if (inImport || text === '.') return;
    const [previous, next] = [tokens[at - 1]?.text, tokens[at + 1]?.text];
    if ((text[0] === '"' || next === '(' || previous === ':') && !words.has(text)) words.set(text, line);
    // A dotted name is a type's up to its first capital letter.
    if (previous !== '.') packageName = '';
    if (packageName === undefined) return;
    if (!/^\p{Lu}/u.test(text)) return void (packageName += `${text}.`);
    if (!mentions.has(packageName + text)) mentions.set(packageName + text, line);
    packageName = undefined;
  });
  return { mentions, words };
}

/** The calls in a method's body, in the order in which they are written. */
export function callsIn(body: string): Call[] {
  const tokens = tokensOf(body);
  const calls: Call[] = [];
  let depth = 0;
  let branches = false;
  tokens.forEach(({ text }, at) => {
    if (text === '{') depth++;
    if (text === '}') depth--;
    branches = /^(if|else|\?|->)$/.test(text) || (branches && text !== ';' && text !== '}');
    if (!NAME.test(text) || tokens[at + 1]?.text !== '(') return;
    calls.push({
      name: text,
      isCertain: depth === 1 && !branches,
      arguments: () => argumentsOf(tokens.slice(at + 2, closing(tokens, at + 1, '(', ')'))),
    });
  });
  return calls;
}

/** Equal for classes that differ only in layout, comments and their own name. */
export function digestOf({ body, name }: JavaType): string {
  const code = tokensOf(body).map(({ text }) => text);
  return createHash('sha256').update(code.join(' ').replaceAll(name, '')).digest('base64');
}

function argumentsOf(tokens: Token[]): Expression[] {
  const lists: string[][] = [[]];
  let depth = 0;
  for (const { text } of tokens) {
    if (text === '(' || text === '{') depth++;
    if (text === ')' || text === '}') depth--;
    if (text === ',' && depth === 0) lists.push([]);
    else lists.at(-1)!.push(text);
  }
  return (tokens.length > 0 ? lists : []).map((list): Expression => {
    const text = list.join('').replace(/^(this|Boolean)\./, '');
    if (list.length === 1 && text.startsWith('"')) return { is: 'literal', value: stringOf(text) };
    if (/^(true|false|TRUE|FALSE|\d+)$/.test(text)) return { is: 'literal', value: text.toLowerCase() };
    return NAME.test(text) ? { is: 'name', name: text } : { is: 'other', text };
  });
}

/** The index of the token that closes the one at `from`. */
function closing(tokens: Token[], from: number, open: string, close: string): number {
  let at = from;
  for (let depth = 0; at < tokens.length; at++) {
    if (tokens[at]!.text === open) depth++;
    if (tokens[at]!.text === close && --depth === 0) break;
  }
  return at;
}
