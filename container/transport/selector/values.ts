/** A bigint is Java's long, a number its double, and undefined is NULL, or "unknown" as a truth value. */
export type Value = string | boolean | bigint | number | undefined;
export type Known = NonNullable<Value>;
export type Truth = boolean | undefined;
export type Comparator = '=' | '<>' | '<' | '<=' | '>' | '>=';
export type ArithmeticOperator = '+' | '-' | '*' | '/';

function isNumeric(value: Value): value is bigint | number {
  return typeof value === 'bigint' || typeof value === 'number';
}

/** Unlike types compare as false under every operator, `<>` included. */
export function compare(left: Known, operator: Comparator, right: Known): boolean {
  if (isNumeric(left) && isNumeric(right)) {
    if (typeof left !== typeof right) [left, right] = [Number(left), Number(right)];
  } else if (typeof left !== typeof right || (operator !== '=' && operator !== '<>')) {
    return false;
  }
  switch (operator) {
    case '=':
      return left === right;
    case '<>':
      return left !== right;
    case '<':
      return left < right;
    case '<=':
      return left <= right;
    case '>':
      return left > right;
    case '>=':
      return left >= right;
  }
}

const ON_LONGS: Record<ArithmeticOperator, (left: bigint, right: bigint) => bigint> = {
  '+': (left, right) => left + right,
  '-': (left, right) => left - right,
  '*': (left, right) => left * right,
  '/': (left, right) => left / right,
};

const ON_DOUBLES: Record<ArithmeticOperator, (left: number, right: number) => number> = {
  '+': (left, right) => left + right,
  '-': (left, right) => left - right,
  '*': (left, right) => left * right,
  '/': (left, right) => left / right,
};

/** Unknown unless both sides are numbers. Longs wrap around, and their division rounds toward zero. */
export function calculate(left: Value, operator: ArithmeticOperator, right: Value): Value {
  if (!isNumeric(left) || !isNumeric(right)) return undefined;
  if (typeof left === 'number' || typeof right === 'number') return ON_DOUBLES[operator](Number(left), Number(right));
  return operator === '/' && right === 0n ? undefined : BigInt.asIntN(64, ON_LONGS[operator](left, right));
}
