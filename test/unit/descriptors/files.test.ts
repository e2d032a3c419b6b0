import { join } from 'node:path';
import fc from 'fast-check';
import { inspectDescriptor } from '../../../descriptors';
import { beanSchema, moduleSchema } from '../../../descriptors/schema';
import { containing, inspect } from './support';

describe('variables', () => {
  test.each([
    ['${SET}', 'x'],
    ['${UNSET:-a:b}-${SET:c}', 'a:b-x'],
    ['${EMPTY:-a}|${EMPTY:a}', 'a|'],
    ['${UNSET:-${SET}}', 'x'],
    ['$${SET} $5', '${SET} $5'],
    ['${TRICKY}', '1\nbeans: ${SET}'],
  ])('%s is %j', (text, value) => {
    const variables = { SET: 'x', EMPTY: '', TRICKY: '1\nbeans: ${SET}' };
    expect(inspect({ 'mdb.yaml': `env:\n  a: ${text}` }, { variables }).model.env.a).toBe(value);
  });

  test('their text becomes the number or boolean that the key takes', () => {
    const yaml = 'beans:\n  A:\n    destination: /queue/a\n    concurrency: ${N}\n    paused: ${P}';
    const { beans } = inspect({ 'mdb.yaml': yaml }, { variables: { N: ' 8', P: 'TRUE' } });
    expect(beans.A).toMatchObject({ concurrency: 8, startPaused: true });
  });

  test('an unset one is one error, except in a disabled bean', () => {
    const yaml = 'broker: ${URL}\nbeans:\n  A:\n    enabled: ${ON:-false}\n    destination: ${QUEUE}\nname: m';
    const { errors, beans } = inspect({ 'mdb.yaml': yaml });
    expect(errors).toEqual(containing('mdb.yaml:1: broker needs the variable URL'));
    expect(beans).toEqual({});
  });
});

describe('extends', () => {
  const base = `name: shop
beans:
  A: { module: ./a.ts, destination: [/queue/a, /queue/b], selector: x, redelivery: { delay: 2s }, methods: { '*': NotSupported } }
  B: { destination: /queue/b, concurrency: many }`;

  test('maps merge, lists are replaced, null takes back, and paths stay relative to their own file', () => {
    const { beans, model, folder, errors } = inspect({
      'prod.yaml': `extends: base/mdb.yaml
beans:
  A: { destination: [/queue/c], selector: null, redelivery: { maxDeliveries: 2 }, transactionAttribute: Required }
  B: { enabled: false }`,
      'base/mdb.yaml': base,
    });
    expect(errors).toEqual([]);
    expect(Object.keys(beans)).toEqual(['A']);
    expect(beans.A).toMatchObject({
      module: { path: join(folder, 'base/a.ts') },
      destinations: ['/queue/c'],
      selector: undefined,
      transactionAttribute: 'Required',
      redelivery: { delayMs: 2000, maxDeliveries: 2 },
    });
    expect(model.files).toEqual([join(folder, 'base/mdb.yaml'), join(folder, 'prod.yaml')]);
  });

  test('a problem points into the file that has it', () => {
    expect(inspect({ 'prod.yaml': 'extends: mdb.yaml', 'mdb.yaml': base }).errors).toEqual(
      containing('mdb.yaml:4: B:'),
    );
  });
});

describe('as people save it', () => {
  const clean = 'name: café\nbeans:\n  Crème:\n    destination: /queue/é\n    transactionType: Bean\n';
  const json =
    '{\n\t"name": "café",\n\t"beans": {"Crème ": {"destination": " /queue/é ", "transactionType": "BEAN"}}\n}';

  test.each([
    ['mdb.yaml', `\ufeff${clean.replaceAll('\n', '  \r\n')}`],
    ['mdb.yaml', clean.replace('Bean', 'bean').replace('/queue/', '/Queue/')],
    ['mdb.yaml', clean.replaceAll('\n', '\r')],
    ['mdb.json', `\ufeff${json}`],
    ['mdb.json', json.replace('{', '{"$schema": "./mdb.schema.json",')],
  ])('%s reads like a clean one: %j', (name, text) => {
    const { model, beans, errors } = inspect({ [name]: text });
    expect([errors, model.name]).toEqual([[], 'café']);
    expect(beans.Crème).toMatchObject({ destinations: ['/queue/é'], transactionType: 'Bean' });
  });

  test('digits that a number would lose stay text, and anchors merge', () => {
    const { model, beans } = inspect({
      'mdb.yaml':
        'env: { zip: 01234, n: 12 }\nbeans:\n  A: &a { destination: /queue/a }\n  B: { <<: *a, concurrency: 08 }',
    });
    expect(model.env).toEqual({ zip: '01234', n: 12 });
    expect(beans.B).toMatchObject({ destinations: ['/queue/a'], concurrency: 8 });
  });
});

test.each([
  ['', 'the file is empty'],
  ['name:\u00a0a\nbeans: {}', ':1: the line has a non-breaking space'],
  ['// shop\n{"name": "a"}', ':1: the line is neither YAML nor JSON'],
  ['- a', 'not a map of keys'],
  ['beans:\n\tA: {}', ':2: the line is indented with a tab'],
  ['name: a\nname: b', ':2: "name" is already set on line 1'],
  ['name: a\n---\nname: b', 'several YAML documents'],
  ['beans: { A: { concurrency: ${N} } }', 'quotes around'],
  ['beans:\n  A:\n    methods:\n      *: Never', 'quotes around *'],
  ['env: &a { b: *a }', 'nest over 32'],
  [`\nenv: ${'['.repeat(1e6)}`, 'mdb.yaml:2: keys nest over 32'],
  [`env:\n${'- '.repeat(1e6)}`, 'nest over 32'],
  [`env: [${'1,'.repeat(1e6)}`, 'over 300000 words and signs'],
  [`a: &a x\nb: [${'*a,'.repeat(10_001)}]`, 'over 10000 anchors or aliases'],
  [`a: &a [${'1,'.repeat(1000)}]\nb: [${'*a,'.repeat(1000)}]`, ':2: aliases expand the file to over 200000'],
  [`a: &a ${'x'.repeat(1e6)}\nb: [${'*a,'.repeat(99)}]`, 'aliases expand the file to over 32 MB'],
  [`{"${'k'.repeat(1e6)}": [${'1,'.repeat(99)}]}`, 'over 32 MB'],
  ['env: *absent', 'has no &anchor'],
  ['extends: mdb.yaml', 'extends itself'],
  ['\nextends: gone.yaml', 'gone.yaml does not exist'],
  [Buffer.from('name: café', 'latin1'), 'save it with the encoding UTF-8'],
  [`#${' '.repeat(4 * 2 ** 20)}`, 'larger than 4 MB'],
])('an unreadable file names its cause (%#)', (text, cause) => {
  expect(() => inspect({ 'mdb.yaml': text })).toThrow(
    expect.objectContaining({ code: 'MDB_DESCRIPTOR', message: expect.stringContaining(cause) }),
  );
});

test('any value under any key gives a model or a descriptor error', () => {
  const key = fc.constantFrom(
    ...Object.keys({ ...moduleSchema.shape, ...beanSchema.shape }),
    'url',
    'key',
    '__proto__',
    'constructor',
  );
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      fc.jsonValue({ maxDepth: 0 }),
      fc.array(tie('value'), { maxLength: 2 }),
      fc.dictionary(key, tie('value'), { maxKeys: 3 }),
    ),
  }));
  const keys = fc.dictionary(key, value, { maxKeys: 5 });
  fc.assert(
    fc.property(keys, keys, (module, bean) => {
      try {
        expect(inspectDescriptor({ beans: { A: bean }, ...module }, { modules: false }).model.beans).toBeInstanceOf(
          Array,
        );
      } catch (error) {
        if (error.code !== 'MDB_DESCRIPTOR') throw error;
      }
    }),
    { seed: 1, numRuns: 1000 },
  );
});
