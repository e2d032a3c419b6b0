import { type Expression, InvalidSelectorError, parseSelector } from './syntax';

const HYPHENATED = /^[\p{L}\p{N}_$]+(-[\p{L}\p{N}_$]+)+/u;
/** With at most 15 digits, so that a double holds it exactly. */
const DECIMAL_LONG = /^(-?(?:0|[1-9]\d{0,14}))(?![\dx])L?/i;

function partsOf(node: Expression): Expression[] {
  switch (node.kind) {
    case 'identifier':
    case 'literal':
      return [];
    case 'sign':
    case 'not':
      return [node.operand];
    case 'arithmetic':
      return [node.first, ...node.steps.map(([, operand]) => operand)];
    case 'and':
    case 'or':
      return node.operands;
    case 'comparison':
      return [node.subject, node.other];
    case 'between':
      return [node.subject, node.low, node.high];
    default:
      return [node.subject];
  }
}

function isHeader(node: Expression): boolean {
  return node.kind === 'identifier' && !node.name.startsWith('JMS');
}

function nodesOf(selector: string): Expression[] {
  const root = parseSelector(selector);
  const nodes = root ? [root] : [];
  for (const node of nodes) nodes.push(...partsOf(node));
  return nodes;
}

/** `ce-type = 'x'` is a valid selector, which subtracts `type` from `ce` and so matches nothing. */
export function refuseHyphens(selector: string): void {
  for (const { kind, at } of nodesOf(selector)) {
    const name = kind === 'identifier' ? HYPHENATED.exec(selector.slice(at))?.[0] : undefined;
    if (name === undefined) continue;
    const reason =
      `${name} would be a subtraction, since a selector cannot name a header with a hyphen; have the producer ` +
      `send ${name.replaceAll('-', '_')}, or test the header in the bean. To subtract, put spaces around the minus`;
    throw new InvalidSelectorError(selector, at, reason);
  }
}

/** Whether it calculates with a header, or takes one for a condition. Text can be neither. */
export function needsTypedHeaders(selector: string): boolean {
  const nodes = nodesOf(selector);
  const operands = nodes
    .filter(({ kind }) => ['arithmetic', 'sign', 'and', 'or', 'not'].includes(kind))
    .flatMap(partsOf);
  return [...nodes.slice(0, 1), ...operands].some(isHeader);
}

/**
 * Turns `amount > 100` into `amount > 100.0`. Brokers read a header's text as the type of what it is compared with, so
 * the first would miss 250.5 and 3000000000, which are not of Java's type int.
 */
export function widenNumbers(selector: string): string {
  const longs = nodesOf(selector)
    .filter(({ kind }) => kind === 'comparison' || kind === 'between')
    .map(partsOf)
    .filter((parts) => parts.some(isHeader))
    .flat()
    .filter((part) => part.kind === 'literal' && typeof part.value === 'bigint');
  return longs
    .sort((a, b) => b.at - a.at)
    .reduce((text, { at }) => text.slice(0, at) + text.slice(at).replace(DECIMAL_LONG, '$1.0'), selector);
}
