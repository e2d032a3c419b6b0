import { inspectDescriptor } from '../../../descriptors';
import { containing, inspect } from './support';

const warningsOf = (yaml) => inspect({ 'mdb.yaml': `name: m\n${yaml}` }).warnings;

test('a small bare number in a file is pointed out as milliseconds', () => {
  const bean = (timeout, maxAge) =>
    `beans: { A: { destination: /queue/a, timeout: ${timeout}, redelivery: { maxAge: ${maxAge} } } }`;
  expect(warningsOf(`retention: 7\nshutdownTimeout: 30\n${bean(99, 600)}`)).toEqual(
    containing(':2: retention is 7, which means milli', 'as in 30s', 'A: timeout is 99', 'maxAge is 600'),
  );
  expect(warningsOf(`retention: 7ms\nshutdownTimeout: 0\n${bean(100, 1000)}`)).toEqual([]);
  expect(inspectDescriptor({ name: 'm', retention: 7 }, { variables: {} }).problems).toEqual([]);
});

test('two beans on one queue are pointed out, unless a selector tells them apart', () => {
  const pair = (to, more = '') => `beans: { A: { destination: ${to} }, B: { destination: ${to}${more} } }`;
  expect(warningsOf(pair('/queue/a'))).toEqual(containing('B: A also listens on /queue/a'));
  expect([warningsOf(pair('/topic/a')), warningsOf(pair('/queue/a', ', selector: a = 1'))]).toEqual([[], []]);
});

test("a bean that differs from the base's in letter case is asked about", () => {
  const over = (bean) =>
    inspect({
      'mdb.yaml': `extends: base.yaml\nbeans: { orders: ${bean} }`,
      'base.yaml': 'name: m\nbeans: { Orders: { destination: /queue/a } }',
    });
  expect(over('{ concurrency: 2 }').errors.join()).toMatch(/mdb.yaml:2: orders: [^,]*did you mean Orders\?/);
  expect(over('{ enabled: false }')).toMatchObject({ errors: [], warnings: containing('did you mean Orders?') });
});
