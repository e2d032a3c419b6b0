import fc from 'fast-check';
import {
  checkSelector,
  compileHeaderSelector,
  compileSelector,
  widenNumbers,
} from '../../../container/transport/selector';
// Written for this project from the specification, and model-labelled.
import cases from './cases.json';

function refusal(expression) {
  try {
    compileSelector(expression);
  } catch (error) {
    return error;
  }
}

function propertiesOf({ properties, headers, types = {} }) {
  const typed = Object.entries(properties).map(([name, value]) => [
    name,
    types[name] === 'long' ? BigInt(value) : value,
  ]);
  return { ...Object.fromEntries(typed), ...headers };
}

describe('the cases drawn from the specification', () => {
  test.each(cases.filter(({ expected }) => expected === 'invalid'))(
    '$rule: $expression is refused',
    ({ expression }) => {
      expect(refusal(expression)).toMatchObject({ code: 'MDB_INVALID_SELECTOR', position: expect.any(Number) });
    },
  );

  test.each(cases.filter(({ expected }) => expected !== 'invalid'))('$rule: $expression is $value ($id)', (example) => {
    expect(compileSelector(example.expression)(propertiesOf(example))).toBe(example.expected);
  });

  test('S11: negation tells false from unknown', () => {
    const decided = cases.filter(({ value, expression, basis }) => value && expression && basis === 'spec');
    const wrong = decided.filter(
      (example) =>
        compileSelector(`NOT (${example.expression})`)(propertiesOf(example)) !== (example.value === 'false'),
    );
    expect(decided.length).toBeGreaterThan(50);
    expect(wrong).toEqual([]);
  });
});

test.each([
  ['n = -9223372036854775808', { n: -(2n ** 63n) }],
  ['n + 1 = -9223372036854775808', { n: 2n ** 63n - 1n }],
  ['n = 0x1F AND n = 0X1fL AND -n = -0x1F AND -n = -037', { n: 31 }],
  ['0xFFFFFFFFFFFFFFFF = -1', {}],
  ['n = .5 AND n = 5e-1 AND n = 0.5D AND n * 2 = 1d', { n: 0.5 }],
  ['n <> 0.1f', { n: 0.1 }],
  ['n * 1000 = 3000000000000', { n: 3_000_000_000 }],
  ['n <> n AND NOT n >= 0', { n: NaN }],
  ['n IS NULL AND toString IS NULL AND __proto__ IS NULL', { n: null }],
  ["$a_1 = 1 aNd 注文 In ('x')", { $a_1: 1, 注文: 'x' }],
  ["s LIKE 'a_b'", { s: 'a😀b' }],
  ["s LIKE 'a!!!%' ESCAPE '!'", { s: 'a!%' }],
  ['(a > 1) = TRUE', { a: 2 }],
  [' \r\n', {}],
])('S2, S3, S6: %s matches', (expression, properties) => {
  expect(compileSelector(expression)(properties)).toBe(true);
});

test.each([
  ['qty != 3', 5, 'write <>'],
  ['qty == 3', 6, 'a single ='],
  ['tier = "gold"', 8, 'single quotes'],
  ["tier = 'gold", 8, 'never closed'],
  ['tier = NULL', 8, 'IS NULL'],
  ["qty = 1 AND tier > 'a'", 20, '> needs a number, but this is text'],
  ["qty + 1 LIKE 'a'", 1, 'only a property'],
  ['qty = 1e999', 7, 'too large'],
  ['qty = 09', 8, 'expected'],
])('S1: %s is refused at position %i, saying "%s"', (expression, position, reason) => {
  expect(refusal(expression)).toMatchObject({ position, message: expect.stringContaining(reason) });
});

describe('limits', () => {
  test.each([
    ['(', ')'],
    ['NOT ', ''],
  ])('nesting with "%s" stops at 100', (open, close) => {
    const nested = (depth) => `${open.repeat(depth)}a${close.repeat(depth)}`;
    expect(compileSelector(nested(100))({ a: true })).toBe(true);
    expect(refusal(nested(101)).message).toContain('nested more than 100 deep');
  });

  test('unclosed brackets are refused without trying every reading of them', () => {
    expect(refusal(`${'(a AND b + '.repeat(90)}c`).code).toBe('MDB_INVALID_SELECTOR');
  });

  test('a long flat selector works, up to 10,000 characters', () => {
    expect(compileSelector(`${'a+'.repeat(4900)}a=4901`)({ a: 1 })).toBe(true);
    expect(compileSelector(`${'(a=0) OR '.repeat(1000)}a=1`)({ a: 1 })).toBe(true);
    expect(refusal(`a = '${'x'.repeat(10_000)}'`).message).toMatch(/^.{0,200}longer than 10000 characters$/);
  });

  test('S9: LIKE answers on a pattern that backtracking would never finish', () => {
    expect(compileSelector(`s LIKE '${'%a'.repeat(200)}%b'`)({ s: 'a'.repeat(20_000) })).toBe(false);
  });
});

test('S9: LIKE agrees with a regular expression', () => {
  const text = (...characters) => fc.string({ unit: fc.constantFrom(...characters), maxLength: 7 });
  const agrees = fc.property(text('a', 'b', '%', '_'), text('a', 'b', '%'), (pattern, s) => {
    const expected = new RegExp(`^${pattern.replaceAll('%', '.*').replaceAll('_', '.')}$`).test(s);
    return compileSelector(`s LIKE '${pattern}'`)({ s }) === expected;
  });
  fc.assert(agrees, { seed: 1, numRuns: 2000 });
});

test('any run of tokens is either refused as a selector or gives a boolean', () => {
  const token = fc.constantFrom(
    ..."a b 1 0 2.5 'x' ( ) , + - * / = < NOT AND OR IN LIKE IS NULL BETWEEN TRUE".split(' '),
  );
  const behaves = fc.property(fc.array(token, { maxLength: 6 }), (tokens) => {
    const error = refusal(tokens.join(' '));
    return error
      ? error.code === 'MDB_INVALID_SELECTOR'
      : typeof compileSelector(tokens.join(' '))({ a: 1 }) === 'boolean';
  });
  fc.assert(behaves, { seed: 1, numRuns: 2000 });
});

test('S4: JMS headers are read from their STOMP names', () => {
  const matches = compileHeaderSelector(
    "JMSType = 't' AND JMSCorrelationID = 'c' AND JMSMessageID = 'ID:1' AND JMSTimestamp > 5 AND JMSPriority + 1 = 8 " +
      "AND JMSDeliveryMode = 'PERSISTENT'",
  );
  const headers = { type: 't', 'correlation-id': 'c', 'message-id': 'ID:1', timestamp: '6', priority: '7' };
  expect(matches({ ...headers, persistent: 'true' })).toBe(true);
  expect(matches(headers)).toBe(false);
  expect(compileHeaderSelector('JMSPriority = 4 AND JMSType IS NULL AND constructor IS NULL')({})).toBe(true);
});

test.each(["ce-type = 'x'", 'n = 1 AND x-retry-count > 3', "NOT (x-1 = 2 OR a = 'b')"])(
  'a bean cannot have the selector %s, which names a header with a hyphen',
  (expression) => expect(() => checkSelector(expression)).toThrow(/would be a subtraction.*_.*spaces around/),
);

test.each(['net - fee > 3', "type = 'order-placed'", 'n > -1 AND m = 5e-1'])('a bean can have %s', (expression) =>
  expect(() => checkSelector(expression)).not.toThrow(),
);

test.each([
  ['a > 100 AND -5L <= b', 'a > 100.0 AND -5.0 <= b'],
  ['NOT (a BETWEEN 0 AND 20)', 'NOT (a BETWEEN 0.0 AND 20.0)'],
  ["JMSPriority > 4 OR a = '7' OR a / 2 = 3 OR a = 1.5 OR a = 010 OR a = 0x10 OR a = 9007199254740993"],
])('whole numbers that a header is compared with are widened: %s', (expression, widened = expression) =>
  expect(widenNumbers(expression)).toBe(widened),
);

describe('over STOMP, the texts that match are those that ActiveMQ 5.17 was seen to deliver', () => {
  const texts = ['5', '05', '+5', '5.0', '5.5', '5e0', ' 5', '3000000000', 'abc', 'true', 'TRUE', 'false', ''];
  const fives = ['5', '05', '+5'];
  const allBut = (excluded) => texts.filter((text) => !excluded.includes(text));

  test.each([
    ['v = 5', fives],
    ['5 = v', fives],
    ['v <> 5', allBut(fives)],
    ["v = '5'", ['5']],
    ['v > 4', fives],
    ['NOT (v > 4)', allBut(fives)],
    ['v BETWEEN 4 AND 6', fives],
    ['v < 5000000000', [...fives, '3000000000']],
    ['v = 5.0', [...fives, '5.0', '5e0', ' 5']],
    ['v > 4.0', [...fives, '5.0', '5.5', '5e0', ' 5', '3000000000']],
    ['v = TRUE', ['true', 'TRUE']],
    ['v = FALSE', allBut(['true', 'TRUE'])],
    ['v', []],
    ['v + 1 = 6', []],
    ['v > w', allBut(['05', '+5', ' 5', ''])],
  ])('%s', (expression, expected) => {
    const matches = compileHeaderSelector(expression);
    expect(texts.filter((v) => matches({ v, w: '10' }))).toEqual(expected);
  });
});
