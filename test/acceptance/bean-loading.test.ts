import { execFile, execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { promisify } from 'node:util';

// jest has a loader of its own, so the built package loads these files in another process.
const PROGRAM = `
  const { deploy } = require(${JSON.stringify(resolve(__dirname, '../../dist/container'))});
  (async () => {
    const app = await deploy('mdb.json', { logger: { log() {} } });
    const answers = {};
    for (const [name, { kind }] of Object.entries(require('./mdb.json').beans)) {
      answers[name] = kind
        ? await app.lookup(name).run().catch((error) => error.constructor.name)
        : (await app.request('/queue/' + name, '')).text();
    }
    await app.stop();
    return answers;
  })().catch(({ code, message }) => ({ code, message })).then((result) => console.log(JSON.stringify(result)));
`;

/** `main` is the file to start, which runs `main.cjs`. The process must leave its temporary folder empty. */
async function run(files, beans, module = {}, main = 'main.cjs') {
  const cwd = mkdtempSync(join(tmpdir(), 'mdb-loading-'));
  const descriptor = {
    name: 'loading',
    broker: 'embedded://127.0.0.1:0',
    datasource: 'sqlite::memory:',
    beans,
    ...module,
  };
  try {
    for (const [name, text] of Object.entries({
      ...files,
      'mdb.json': JSON.stringify(descriptor),
      'main.cjs': PROGRAM,
    })) {
      mkdirSync(dirname(join(cwd, name)), { recursive: true });
      writeFileSync(join(cwd, name), text);
    }
    const TMPDIR = mkdtempSync(join(cwd, 'tmp-'));
    const { stdout } = await promisify(execFile)(process.execPath, [main], { cwd, env: { ...process.env, TMPDIR } });
    expect(readdirSync(TMPDIR, { recursive: true })).toEqual([]);
    return JSON.parse(stdout);
  } finally {
    rmSync(cwd, { recursive: true });
  }
}

const listeners = (modules) =>
  Object.fromEntries(modules.map((module, n) => [`L${n}`, { module, destination: `/queue/L${n}` }]));
const REPLIES = "{ onMessage(message, ctx) { return ctx.reply('ok'); } }";

test.each(['commonjs', 'module'])('beans load from every kind of file in a %s package', async (type) => {
  const commonJs = type === 'commonjs' ? 'js' : 'cjs';
  const files = {
    'typed.ts': `import type { Message } from 'mdb-container'; enum Word { Ok = 'ok' }
      export default class { constructor(private word = Word.Ok) {} onMessage(message: Message, ctx) { return ctx.reply(this.word); } }`,
    'field.ts': "export default class { #word = 'ok'; onMessage = (message, ctx) => ctx.reply(this.#word); }",
    'esm.js': `export default class ${REPLIES}`,
    'awaits.mjs': `await null; export default class ${REPLIES}`,
    'plain.cjs': `module.exports = class ${REPLIES}`,
    [`compiled.${commonJs}`]: `exports.__esModule = true; exports.default = class ${REPLIES}`,
    'function.mjs': "export default (message, ctx) => ctx.reply('ok');",
    'sole.ts': `export class Declined extends Error {}; export class Money { add() {} }; export class Orders ${REPLIES}`,
    'sole.mjs': "export class Orders { onMessage = (message, ctx) => ctx.reply('ok'); }",
    'sole.cjs': `exports.Orders = class ${REPLIES}`,
    'Stem.ts': `export class Stem ${REPLIES}`,
  };
  const named = {
    'named.ts': `export class Orders ${REPLIES}; export default class {}`,
    'named.mjs': `export class Orders ${REPLIES}`,
    'named.cjs': `module.exports = { Orders: class ${REPLIES} };`,
  };
  const beans = listeners([...Object.keys(files), ...Object.keys(named).map((file) => `${file}#Orders`)]);
  const answers = await run({ ...files, ...named, 'package.json': JSON.stringify({ type }) }, beans);
  expect(answers).toEqual(Object.fromEntries(Object.keys(beans).map((name) => [name, 'ok'])));
});

test.each([
  [
    'ts',
    (names, from) => `import { ${names} } from '${from}';`,
    'export default',
    'export class Declined extends Error {}',
  ],
  [
    'mjs',
    (names, from) => `import { ${names} } from '${from}';`,
    'export default',
    'export class Declined extends Error {}',
  ],
  [
    'cjs',
    (names, from) => `const { ${names} } = require('${from}');`,
    'module.exports =',
    'exports.Declined = class Declined extends Error {}',
  ],
])('.%s beans share an error class, and the container’s', async (extension, importing, exporting, errors) => {
  const imports = importing('Declined', `./errors.${extension}`);
  const files = {
    [`errors.${extension}`]: errors,
    [`declines.${extension}`]: `${imports} ${exporting} class { run() { throw new Declined(); } break() { throw new Error(); } }`,
    [`catches.${extension}`]: `${imports} ${importing('BeanError', 'mdb-container')} ${exporting} class {
      async run(ctx) {
        const failure = (method) => ctx.lookup('Declines')[method]().catch((error) => error);
        return [(await failure('run')) instanceof Declined, (await failure('break')) instanceof BeanError];
      }
    }`,
  };
  const bean = (name) => ({ kind: 'stateless', module: `${name}.${extension}`, transactionType: 'Bean' });
  const answers = await run(
    files,
    { Declines: bean('declines'), Catches: bean('catches') },
    { applicationErrors: { Declined: {} } },
  );
  expect(answers).toEqual({ Declines: 'Declined', Catches: [true, true] });
});

test('every bean that does not load is reported, with its file and the cause', async () => {
  const files = {
    'syntax.ts': 'export default class {\n  onMessage( {\n}',
    'imports.ts': `import './absent'; export default class ${REPLIES}`,
    'throws.cjs': "throw new Error('no licence');",
    'typo.mjs': 'export default class { onmessage() {} }',
    'other.ts': `export class Invoices ${REPLIES}; export class Refunds ${REPLIES}`,
  };
  const { code, message } = await run(files, listeners([...Object.keys(files), 'other.ts#Orders']));
  expect(code).toMatch(/^MDB_/);
  for (const problem of [
    /mdb\.json.*L0: syntax\.ts does not load: .*syntax\.ts:3/,
    /L1: imports\.ts does not load: Cannot find module '\.\/absent'/,
    /L2: throws\.cjs does not load: no licence/,
    /L3: typo\.mjs has no onMessage or onMessages method; add one/,
    /L4: other\.ts has no default export.*: Invoices, Refunds; name one, as in \.\/other\.ts#Invoices/,
    /L5: other\.ts#Orders is not exported; the file exports: Invoices/,
  ]) {
    expect(message).toMatch(problem);
  }
});

test('a session bean is the one class of its file, beside errors and helpers', async () => {
  const files = {
    'a.ts':
      'export class No extends Error {}; export const fee = () => 2; export class Bank { run() { return fee(); } }',
  };
  expect(await run(files, { Bank: { kind: 'stateless', module: 'a.ts' } })).toEqual({ Bank: 2 });
});

test('a .ts bean means what tsc makes of it, under its own tsconfig.json', async () => {
  const tsconfig = (options, rest = {}) =>
    JSON.stringify({ compilerOptions: { target: 'esnext', lib: ['es5'], types: [], ...options }, ...rest });
  const fields =
    'class A { word = "kept" } export default class extends A { word!: string; run() { return this.word ?? "reset"; } }';
  const files = {
    'standard/tsconfig.json': tsconfig({ isolatedModules: true }),
    'standard/bean.ts': `const twice = (method, { name }) => function () { return [name, method.call(this)]; };

      interface Unused {
        lines: 'that tsc drops';
      }
      export default class {
        @twice
        run() {
          return /bean\\.ts:(\\d+)/.exec(new Error().stack)[1];
        }
        @twice other() {}
      }`,
    'base.json': `\ufeff// shared\r\n${tsconfig({ experimentalDecorators: true, emitDecoratorMetadata: true, paths: { '@/*': ['./entity/*'] } })}`,
    'entity/tsconfig.json': '{ "files": [], "references": [{ "path": "./tsconfig.app.json" }] }',
    'entity/tsconfig.app.json': '{ "extends": "../base.json", }',
    'entity/types.ts':
      'export type Title = string; export enum Size { S } export class Money {} export interface Tags {}',
    'entity/levels.d.ts': 'declare const enum Level { High = 9 }',
    'entity/bean.ts': `import { Money, Size, Tags, Title } from '@/types';
      const seen = [];
      Object.assign(Reflect, { metadata: (_, type) => () => void seen.push(type.name) });
      const column = () => {};
      class Row { @column a: Title; @column b: Size; @column c: Money; @column d: Tags; @column e: Date; }
      export default class { run() { return [...seen, Level.High].join(); } }`,
    'old/tsconfig.json': tsconfig({ target: 'es2017', module: 'commonjs', isolatedModules: true }),
    'old/bean.ts': fields,
    'none/bean.ts': fields,
    'jsx/tsconfig.json': tsconfig({ jsx: 'react', jsxFactory: 'String', module: 'nodenext', isolatedModules: true }),
    'jsx/mail.tsx': 'export const mail = <article />;',
    'jsx/bean.ts': "import { mail } from './mail.js'; export default class { run() { return mail; } }",
  };
  const beans = ['standard', 'entity', 'old', 'none', 'jsx'].map((name) => [
    name,
    { kind: 'stateless', module: `${name}/bean.ts` },
  ]);
  expect(await run(files, Object.fromEntries(beans))).toEqual({
    standard: ['run', '9'],
    entity: 'String,Number,Money,Object,Date,9',
    old: 'kept',
    none: 'reset',
    jsx: 'article',
  });
});

test('a default import has its value in every bean, not only in the first that loads the module', async () => {
  const bean = `import path from 'node:path';
    import common from './common.cjs';
    import assigned from './assigned.cjs';
    import native, { named } from './native.mjs';
    export default class {
      async run() {
        return [path.sep, common.word, assigned.word, native, named, (await import('./native.mjs')).default].join();
      }
    }`;
  const files = {
    'common.cjs': "module.exports = { word: 'common' };",
    'assigned.cts': "export = { word: 'assigned' };",
    'native.mjs': "export default 'native'; export const named = 'named';",
    'first.ts': bean,
    'second.ts': bean,
  };
  const beans = ['first', 'second'].map((name) => [name, { kind: 'stateless', module: `${name}.ts` }]);
  const values = '/,common,assigned,native,named,native';
  expect(await run(files, Object.fromEntries(beans))).toEqual({ first: values, second: values });
});

const sessions = (...modules) => Object.fromEntries(modules.map((module) => [module, { kind: 'stateless', module }]));

test("under baseUrl, Node's own modules come before the project's", async () => {
  const files = {
    'tsconfig.json': JSON.stringify({ compilerOptions: { module: 'commonjs', baseUrl: '.', isolatedModules: true } }),
    'events/index.ts': 'export const PLACED = 1;',
    'prices.ts': 'export const bolt = 3;',
    'a.ts': `import { once } from 'events'; import { bolt } from 'prices';
      export default class { run() { return [typeof once, bolt]; } }`,
  };
  expect(await run(files, sessions('a.ts'))).toEqual({ 'a.ts': ['function', 3] });
});

test('a bean whose tsconfig.json extends what is not installed does not load', async () => {
  const files = { 'tsconfig.json': '{ "extends": "./absent.json" }', 'a.ts': 'export default class { run() {} }' };
  expect((await run(files, sessions('a.ts'))).message).toMatch(/a\.ts does not load: .*absent\.json/);
});

describe('a bean shares its modules with the program that deploys it', () => {
  // jest shows its tests other features than Node has.
  const features = execFileSync(process.execPath, ['-p', 'JSON.stringify(process.features)'], { encoding: 'utf8' });
  const { typescript: stripsTypes, require_module: requiresEsm } = JSON.parse(features);
  const counting = (from, more = '') =>
    `import { seen } from '${from}'; ${more} export default class { run() { return seen.push('bean'); } }`;
  const server = (from) => `import { seen } from '${from}'; seen.push('server'); await import('./main.cjs');`;

  (requiresEsm ? test : test.skip)('also if it is compiled to CommonJS, and they are ES modules', async () => {
    const files = {
      'tsconfig.json': JSON.stringify({ compilerOptions: { module: 'commonjs', isolatedModules: true } }),
      'state.mjs': 'export const seen = [];',
      'server.mjs': server('./state.mjs'),
      'a.ts': counting('./state.mjs'),
    };
    expect(await run(files, sessions('a.ts'), {}, 'server.mjs')).toEqual({ 'a.ts': 2 });
  });

  (stripsTypes ? test : test.skip).each([
    ['server.ts', ''],
    ['server.js', ''],
    ['server.ts', 'await null;'],
  ])("also if Node strips the types of %s and cannot strip the bean's (%#)", async (main, start) => {
    const files = {
      'package.json': '{ "type": "module" }',
      'state.ts': `${start} export const seen: string[] = []; export interface Order {}`,
      [main]: server('./state.ts'),
      'plain.ts': counting('./state.ts'),
      'enum.ts': counting('./state.ts', 'enum Kind { A }'),
      'type.ts': counting('./state.ts', "import { Order } from './state.ts';"),
      'bare.ts': counting('./state'),
    };
    const answers = await run(files, sessions('plain.ts', 'enum.ts', 'type.ts', 'bare.ts'), {}, main);
    expect(Object.values(answers)).toEqual([2, 3, 4, 5]);
  });

  (stripsTypes ? test : test.skip).each([
    ['are written for tsc', { 'package.json': '{ "type": "module" }', 'tsconfig.json': '{}' }],
    ['are in a package with no type', { 'package.json': '{}' }],
  ])('also if a JavaScript program has imported TypeScript files that %s', async (_, project) => {
    const files = {
      ...project,
      'state.ts': 'export const seen: string[] = [];',
      'other.ts': 'export const seen: string[] = [];',
      'server.mjs': server('./state.ts'),
      'a.ts': counting('./state'),
      'b.mjs': counting('./other.ts'),
      'c.ts': counting('./other'),
    };
    expect(Object.values(await run(files, sessions('a.ts', 'b.mjs', 'c.ts'), {}, 'server.mjs'))).toEqual([2, 1, 2]);
  });
});
