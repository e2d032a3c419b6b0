import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { transformSync } from 'esbuild';
import { stage } from '../support/stage';

const SOURCE = `
  export class Declined extends Error {}
  class Expired extends Declined {}
  class Refused extends Error { name = 'Refused'; }
  class Broken extends Error {}
  export default class Payments {
    pay(ctx, how) { throw new { expired: Expired, refused: Refused, broken: Broken }[how](how); }
  }`;

test('an application error in minified code is known by its export or by its name', async () => {
  const { code } = transformSync(SOURCE, { minify: true, format: 'cjs' });
  expect(code).not.toContain('class Declined');
  const module = join(stage.directory, 'payments.cjs');
  writeFileSync(module, code);
  const applicationErrors = { Declined: {}, Refused: { rollback: true } };
  const app = await stage.deploy({ Payments: { kind: 'stateless', module } }, { applicationErrors });
  const nameOf = (how) =>
    app
      .lookup('Payments')
      .pay(how)
      .catch(({ name }) => name);
  expect(await Promise.all(['expired', 'refused', 'broken'].map(nameOf))).toEqual(['Error', 'Refused', 'BeanError']);
});
