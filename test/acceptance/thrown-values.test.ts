import { effect, stage } from '../support/stage';

const revoked = Proxy.revocable({}, {});
revoked.revoke();
const circular = new Error('round');
circular.cause = circular;

const THROWN = {
  undefined: undefined,
  'a symbol': Symbol('odd'),
  'an object with no prototype': Object.create(null),
  'a revoked proxy': revoked.proxy,
  'an error whose message throws': Object.defineProperty(new Error(), 'message', { get: () => JSON.parse('') }),
  'its own cause': circular,
  'NUL and half a surrogate pair': new Error('\0\ud800'),
  "a lost connection's code": Object.assign(new Error('the payment gateway hung up'), { code: 'ECONNRESET' }),
};

test('whatever a bean throws ends in a dead letter after its attempts, and the next message goes on', async () => {
  const module = (message, ctx) => {
    if (message.id in THROWN) throw THROWN[message.id];
    return effect(ctx, message.id);
  };
  const app = await stage.deploy({ B: { module, redelivery: { maxDeliveries: 2 } } });
  const kinds = Object.keys(THROWN);
  for (const id of [...kinds, 'good']) await app.send(stage.queue(), '', { id });
  const dead = await stage.untilDead(app, kinds.length);
  expect(dead.map(({ messageId, deliveryCount }) => [messageId, deliveryCount]).sort()).toEqual(
    kinds.map((kind) => [kind, 2]).sort(),
  );
  expect([await stage.untilEffects(1), stage.logged(/unavailable|broke off/)]).toEqual([['good'], []]);
});

test("an application's own error that is marked `fatal` is not taken for a lost connection", async () => {
  const { isTransient } = await (await stage.deploy({})).transaction((ctx) => ctx);
  const marked = (more) => Object.assign(new Error('The card was declined'), { fatal: true }, more);
  const errors = [marked({}), marked({ code: 'CARD_DECLINED' }), marked({ code: 'PROTOCOL_CONNECTION_LOST' })];
  expect(errors.map((error) => isTransient(error))).toEqual([false, false, true]);
});

test('an application error whose class a minifier has renamed is known by its name', async () => {
  class a extends Error {
    override name = 'OutOfStock';
  }
  const reserve = (ctx) => effect(ctx, 'asked').then(() => Promise.reject(new a()));
  const beans = { Stock: { kind: 'stateless' as const, module: { reserve } } };
  const app = await stage.deploy(beans, { applicationErrors: { OutOfStock: {} } });
  await expect(app.lookup('Stock').reserve()).rejects.toBeInstanceOf(a);
  expect(await stage.effects()).toEqual(['asked']);
});
