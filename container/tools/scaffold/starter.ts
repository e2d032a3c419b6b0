import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { MdbError } from '../../../beans/errors';
import { connectionLines, projectName, SCHEMA_LINE, type Files } from './files';

const descriptor = (name: string): string => `${SCHEMA_LINE}
name: ${name}
${connectionLines(name)}
migrations: ./migrations
beans:
  Orders:
    module: ./beans/orders.ts
    destination: /queue/orders
`;

const BEAN = `import type { Message, MessageDrivenContext, MessageListener } from 'mdb-container';

interface Order {
  id: string;
  total: number;
}

export default class Orders implements MessageListener {
  // The row, the send and the receipt of the message commit together, or not at all.
  async onMessage(message: Message, ctx: MessageDrivenContext): Promise<void> {
    const { id, total } = message.json<Order>();
    if (!(total > 0)) ctx.deadLetter('an order needs a total above 0');
    await ctx.db('orders').insert({ id, total });
    await ctx.send('/queue/shipping', { id });
    ctx.log.info('Took an order', { id, total });
  }
}
`;

const MIGRATION = `exports.up = (knex) =>
  knex.schema.createTable('orders', (table) => {
    table.string('id').primary();
    table.integer('total').notNullable();
  });

exports.down = (knex) => knex.schema.dropTable('orders');
`;

const TEST = `import { join } from 'node:path';
import { testContainer } from 'mdb-container/testing';

let app: Awaited<ReturnType<typeof testContainer>>;

beforeEach(async () => {
  app = await testContainer(join(__dirname, '../mdb.yaml'));
});

afterEach(() => app.stop());

test('an order is stored, and passed on for shipping', async () => {
  await app.send('/queue/orders', { id: 'A1', total: 25 });
  await app.settle();

  expect(await app.db('orders')).toEqual([{ id: 'A1', total: 25 }]);
  expect(app.sent('/queue/shipping').map((message) => message.json())).toEqual([{ id: 'A1' }]);
});

test('an order whose commit fails comes back, and takes effect once', async () => {
  app.failNext('Orders', 'commit');
  await app.send('/queue/orders', { id: 'A2', total: 40 });
  await app.drain();

  expect(app.deliveries('Orders').map(({ deliveryCount }) => deliveryCount)).toEqual([1, 2]);
  expect(await app.db('orders')).toHaveLength(1);
  expect(app.sent('/queue/shipping')).toHaveLength(1);
});
`;

const TSCONFIG = `{
  "compilerOptions": {
    "target": "es2023",
    "module": "node16",
    "types": ["node", "jest"],
    "strict": true,
    "isolatedModules": true,
    "skipLibCheck": true,
    "rootDir": ".",
    "noEmit": true
  }
}
`;

/** The project that `mdb init` writes, but for its package.json. */
export function starterFiles(folder: string): Files {
  const existing = join(folder, 'mdb.yaml');
  if (existsSync(existing)) {
    throw new MdbError('MDB_CANNOT_WRITE', `${existing} exists, so nothing was written; choose another folder`);
  }
  const files = new Map([
    ['mdb.yaml', descriptor(projectName(folder))],
    ['beans/orders.ts', BEAN],
    ['migrations/001_orders.cjs', MIGRATION],
    ['test/orders.test.ts', TEST],
    ['tsconfig.json', TSCONFIG],
    ['.gitignore', 'node_modules/\n.mdb/\n*.db\n*.db-shm\n*.db-wal\n'],
  ]);
  // jest refuses to run with two configurations.
  if (!['js', 'mjs', 'ts', 'json'].some((extension) => existsSync(join(folder, `jest.config.${extension}`)))) {
    files.set('jest.config.cjs', "module.exports = { preset: 'ts-jest' };\n");
  }
  return files;
}
