import { ESCAPED_NAMES } from '../../properties';
import { type Expression, parseSelector } from '../../selector/syntax';
import type { Value } from '../../selector/values';

/** A name that may hold a header's value at the broker, and the test of whether it does. */
type Place = [name: string, test: string];

/** STOMP puts these headers in fields of the message, which have defaults. */
const FIELDS = new Map<string, Place>([
  ['type', ['JMSType', 'JMSType IS NOT NULL']],
  ['priority', ['JMSPriority', 'JMSPriority <> 4']],
  ['expires', ['JMSExpiration', 'JMSExpiration > 0']],
  ['timestamp', ['JMSTimestamp', 'JMSTimestamp > 0']],
]);

/**
 * Makes a JMS broker read a name such as `type` as the bean does. A Java producer's value is in the property of that
 * name, and a container's is under the escaped name or in a field. Any other selector is returned as it is.
 */
export function toJmsSelector(selector: string): string {
  const tree = parseSelector(selector);
  return tree && namesIn(tree).some((name) => placesOf(name).length > 1) ? condition(tree) : selector;
}

/** In the order in which they win. */
function placesOf(name: string): Place[] {
  const properties = [ESCAPED_NAMES.get(name), name].filter((property) => property !== undefined);
  const field = FIELDS.get(name);
  return [...properties.map((property): Place => [property, `${property} IS NOT NULL`]), ...(field ? [field] : [])];
}

function namesIn(part: unknown): string[] {
  if (typeof part !== 'object' || part === null) return [];
  const expression = part as Expression;
  return expression.kind === 'identifier' ? [expression.name] : Object.values(part).flatMap(namesIn);
}

/** A selector cannot say "the first that is set", so each predicate is repeated for each place. */
function condition(expression: Expression, chosen: ReadonlyMap<string, string> = new Map()): string {
  if (expression.kind === 'not') return `(NOT ${condition(expression.operand)})`;
  if (expression.kind === 'and' || expression.kind === 'or') {
    return `(${expression.operands.map((operand) => condition(operand)).join(` ${expression.kind.toUpperCase()} `)})`;
  }
  const name = namesIn(expression).find((name) => !chosen.has(name) && placesOf(name).length > 1);
  if (name === undefined) return write(expression, chosen);
  const at = (place: string): string => condition(expression, new Map(chosen).set(name, place));
  // With no place set, the name itself is NULL, as the header is.
  return placesOf(name).reduceRight(
    (otherwise, [place, test]) => `((${test} AND ${at(place)}) OR (NOT (${test}) AND ${otherwise}))`,
    at(name),
  );
}

function write(expression: Expression, names: ReadonlyMap<string, string>): string {
  const text = (part: Expression): string => write(part, names);
  const not = 'negated' in expression && expression.negated ? 'NOT ' : '';
  switch (expression.kind) {
    case 'literal':
      return literal(expression.value);
    case 'identifier':
      return names.get(expression.name) ?? expression.name;
    case 'sign':
      return `(${expression.operator} ${text(expression.operand)})`;
    case 'arithmetic':
      return `(${[text(expression.first), ...expression.steps.map(([by, step]) => `${by} ${text(step)}`)].join(' ')})`;
    case 'comparison':
      return `(${text(expression.subject)} ${expression.operator} ${text(expression.other)})`;
    case 'between':
      return `(${text(expression.subject)} ${not}BETWEEN ${text(expression.low)} AND ${text(expression.high)})`;
    case 'in':
      return `(${text(expression.subject)} ${not}IN (${expression.values.map(literal).join(', ')}))`;
    case 'like': {
      const escape = expression.escape === null ? '' : ` ESCAPE ${literal(expression.escape)}`;
      return `(${text(expression.subject)} ${not}LIKE ${literal(expression.pattern)}${escape})`;
    }
    case 'null':
      return `(${text(expression.subject)} IS ${not}NULL)`;
    default:
      return condition(expression);
  }
}

function literal(value: Value): string {
  if (typeof value === 'string') return `'${value.replaceAll("'", "''")}'`;
  return typeof value === 'number' ? value.toExponential() : String(value).toUpperCase();
}
