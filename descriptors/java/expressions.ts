import type { Node } from 'web-tree-sitter';
import type { Annotation, Expression } from './syntax';

export const MAX_NESTING = 64;

const ESCAPES: Record<string, string> = { b: '\b', t: '\t', n: '\n', f: '\f', r: '\r', s: ' ', '\n': '' };

/** A node's named children, without comments. */
export function parts(node: Node | undefined): Node[] {
  return (node?.namedChildren ?? []).filter(({ type }) => !type.endsWith('_comment'));
}

/** A child that the grammar requires. */
export function field(node: Node, name: string): Node {
  return node.childForFieldName(name)!;
}

export function nameOf(node: Node): string {
  return node.text.replace(/\/\*[^]*?\*\/|\/\/.*|\s/g, '');
}

export function annotationOf(node: Node, file: string, depth: number = 0): Annotation {
  const values = parts(node.childForFieldName('arguments') ?? undefined).map((argument): [string, Expression] =>
    argument.type === 'element_value_pair'
      ? [field(argument, 'key').text, expressionOf(field(argument, 'value'), file, depth + 1)]
      : ['value', expressionOf(argument, file, depth + 1)],
  );
  return { name: nameOf(field(node, 'name')), file, line: node.startPosition.row + 1, values: new Map(values) };
}

export function expressionOf(node: Node, file: string, depth: number = 0): Expression {
  const inner = (part: Node): Expression => expressionOf(part, file, depth + 1);
  const { text } = node;
  switch (depth > MAX_NESTING ? 'too deep' : node.type) {
    case 'string_literal':
      return { is: 'literal', value: stringOf(text) };
    case 'character_literal':
      return { is: 'printed', text: unescape(text.slice(1, -1)) };
    case 'decimal_floating_point_literal':
      return printedDouble(Number(text.replace(/_|[df]$/gi, '')), text);
    case 'decimal_integer_literal':
    case 'hex_integer_literal':
    case 'octal_integer_literal':
    case 'binary_integer_literal':
      return { is: 'literal', value: Number(text.replace(/_|l$/gi, '').replace(/^0(?=\d)/, '0o')) };
    case 'true':
    case 'false':
      return { is: 'literal', value: text === 'true' };
    case 'identifier':
    case 'field_access':
      return { is: 'name', name: nameOf(node) };
    case 'class_literal':
      return { is: 'class', name: nameOf(parts(node)[0]!) };
    case 'element_value_array_initializer':
      return { is: 'list', items: parts(node).map(inner) };
    case 'annotation':
    case 'marker_annotation':
      return { is: 'annotation', annotation: annotationOf(node, file, depth) };
    case 'parenthesized_expression':
      return inner(parts(node)[0]!);
    case 'unary_expression': {
      const rest = [{ operator: field(node, 'operator').type, operand: inner(field(node, 'operand')) }];
      return { is: 'operation', first: { is: 'literal', value: 0 }, rest, text };
    }
    case 'binary_expression': {
      // A long concatenation nests to the left, as deep as it is long.
      const rest = [];
      let left = node;
      for (; left.type === 'binary_expression'; left = field(left, 'left')) {
        rest.push({ operator: field(left, 'operator').type, operand: inner(field(left, 'right')) });
      }
      return { is: 'operation', first: inner(left), rest: rest.reverse(), text };
    }
    default:
      return { is: 'other', text };
  }
}

export function stringOf(literal: string): string {
  return unescape(literal.startsWith('"""') ? textBlock(literal) : literal.slice(1, -1));
}

/** Outside this range Java writes an exponent, and beyond six digits a `float` may be rounded. */
export function printedDouble(value: number, text: string): Expression {
  const isPlain = value === 0 || (value >= 1e-3 && value < 1e7 && Number(value.toPrecision(6)) === value);
  if (!isPlain) return { is: 'other', text };
  return { is: 'printed', text: Number.isInteger(value) ? value.toFixed(1) : String(value) };
}

/** Without the indentation that its lines share, the closing one included. */
function textBlock(text: string): string {
  const lines = text
    .slice(3, -3)
    .split(/\r\n?|\n/)
    .slice(1);
  const counted = lines.filter((line, index) => line.trim() || index === lines.length - 1);
  const indent = counted.reduce((least, line) => Math.min(least, line.length - line.trimStart().length), Infinity);
  return lines.map((line) => line.slice(indent).trimEnd()).join('\n');
}

export function unescape(text: string): string {
  return text.replace(
    /\\(?:u+([\da-fA-F]{4})|([0-3]?[0-7]{1,2})|([^]))/g,
    (_, hex?: string, octal?: string, other = '') =>
      hex || octal ? String.fromCharCode(hex ? parseInt(hex, 16) : parseInt(octal!, 8)) : (ESCAPES[other] ?? other),
  );
}
