const { testContainer } = require('../../../../dist/container/tools/testing');

const descriptor = (module) => ({
  name: 'project',
  migrations: `${__dirname}/../shop/migrations`,
  beans: { Bean: { module, destination: '/queue/in' } },
});

test.each([process.env.MDB_TEST_DATABASE === 'better-sqlite3' ? 'better-sqlite3' : 'sqlite'])(
  'a constraint on %s is no transient error, and keeps its text',
  async (driver) => {
    const transient = [];
    const onMessage = (_, ctx) =>
      ctx
        .db('effects')
        .insert([{ id: 'twin' }, { id: 'twin' }])
        .catch((error) => {
          transient.push(ctx.isTransient(error));
          throw error;
        });
    const app = await testContainer(descriptor({ onMessage }), { datasource: `${driver}::memory:` });
    app.crashAt('Bean', 'waiting');
    await app.send('/queue/in', 'x');
    await app.settle();
    await app.stop();

    expect(transient).toEqual([false]);
    const [{ error, reason }] = app.deliveries('Bean');
    expect(error.code).toMatch(/^SQLITE_CONSTRAINT/);
    expect(reason).toContain('UNIQUE constraint failed: effects.id');
  },
);

test('a failed start leaves nothing open', async () => {
  const resources = { gateway: () => Promise.reject(new Error('no gateway')) };
  await expect(testContainer({ ...descriptor({ onMessage() {} }), resources })).rejects.toThrow('no gateway');
});
