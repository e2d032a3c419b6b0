import { type Expression, InvalidSelectorError } from './syntax';

type Type = 'text' | 'a number' | 'a condition';

/** A property has no type until there is a message. */
function typeOf(expression: Expression): Type | undefined {
  switch (expression.kind) {
    case 'identifier':
      return undefined;
    case 'literal':
      if (typeof expression.value === 'string') return 'text';
      return typeof expression.value === 'boolean' ? 'a condition' : 'a number';
    case 'sign':
    case 'arithmetic':
      return 'a number';
    default:
      return 'a condition';
  }
}

/** Refuses what parses but can make sense for no message, such as `qty + 1` alone or `tier > 'a'`. */
export function checkTypes(selector: string, root: Expression): void {
  function refuse({ at }: Expression, reason: string): never {
    throw new InvalidSelectorError(selector, at, reason);
  }

  function expect(wanted: Type | undefined, user: string, ...expressions: Expression[]): void {
    for (const expression of expressions) {
      const found = typeOf(expression);
      if (wanted && found && found !== wanted) refuse(expression, `${user} needs ${wanted}, but this is ${found}`);
      visit(expression);
    }
  }

  function visit(node: Expression): void {
    switch (node.kind) {
      case 'sign':
        return expect('a number', 'a sign', node.operand);
      case 'arithmetic':
        return expect('a number', 'arithmetic', node.first, ...node.steps.map(([, operand]) => operand));
      case 'comparison': {
        const orders = node.operator !== '=' && node.operator !== '<>';
        return expect(orders ? 'a number' : undefined, node.operator, node.subject, node.other);
      }
      case 'between':
        return expect('a number', 'BETWEEN', node.subject, node.low, node.high);
      case 'not':
        return expect('a condition', 'NOT', node.operand);
      case 'and':
      case 'or':
        return expect('a condition', node.kind.toUpperCase(), ...node.operands);
      case 'in':
      case 'like':
      case 'null':
        if (node.subject.kind !== 'identifier') refuse(node, 'only a property can be tested with IN, LIKE or IS NULL');
        if (node.kind === 'like' && node.escape !== null && [...node.escape].length !== 1) {
          refuse(node, 'ESCAPE takes exactly one character');
        }
    }
  }

  expect('a condition', 'a selector', root);
}
