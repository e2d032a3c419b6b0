import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'yaml';
import { z } from 'zod';
import { jsonSchema } from '../../../descriptors/reference/json-schema';
import { withKeyTables } from '../../../descriptors/reference/tables';

const read = (file) => readFileSync(join(__dirname, '../../..', file), 'utf8');
const shipped = JSON.parse(readFileSync(require.resolve('mdb-container/schema.json'), 'utf8'));

test('the reference and the JSON Schema are current (npm run reference renews them)', () => {
  const page = read('docs/descriptor.md');
  expect(page).toBe(withKeyTables(page));
  expect(page).not.toContain('| undefined |');
  expect(shipped).toEqual(jsonSchema());
});

test('the JSON Schema accepts short forms and variables, and refuses mistakes', () => {
  const accepts = (yaml) => z.fromJSONSchema(shipped).safeParse(parse(yaml)).success;
  expect(accepts(read('examples/java-port/mdb.yaml'))).toBe(true);
  expect(
    accepts('broker: [stomp://a]\nbeans: { A: { concurrency: "${N}", timeout: 5s, destination: [/queue/a] } }'),
  ).toBe(true);
  expect(accepts('beans: { A: { concurency: 1 } }')).toBe(false);
  expect(accepts('beans: { A: { timeout: soon } }')).toBe(false);
  expect(accepts('beans: { A: { kind: stateful } }')).toBe(false);
});
