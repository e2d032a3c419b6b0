import { effect, stage } from './stage';
import { StompClient } from './stomp-client';
import { TcpProxy } from './tcp-proxy';
import { until } from './until';

/** A listener that writes each message's text to `effects`. */
export const record = (message, ctx) => effect(ctx, message);

export const numbers = (count, from = 1) => Array.from({ length: count }, (_, index) => from + index);

export const names = (prefix, count) => numbers(count).map((number) => `${prefix}${number}`);

/** Sends the bodies in order. Text is also its message's id. */
export function sendAll(app, bodies, destination = stage.queue()) {
  return app.transaction(async (ctx) => {
    for (const body of bodies) await ctx.send(destination, body, typeof body === 'string' ? { id: body } : {});
  });
}

/** Awaits the broker's acceptance of everything sent so far. */
export const untilRelayed = () => until(async () => (await stage.stored.sends()).length === 0);

export const inboxCount = (state) => stage.stored.count(state);

export const untilInbox = (state, count) => until(async () => (await inboxCount(state)) === count);

/** Deploys the beans, and lets them start only once the broker has all the bodies. */
export async function deployWithBacklog(beans, bodies, module = {}) {
  const [name] = Object.keys(beans);
  const app = await stage.deploy({ ...beans, [name]: { prefetch: 1000, ...beans[name], paused: true } }, module);
  await sendAll(app, bodies);
  await untilRelayed();
  await app.resume(name);
  return app;
}

/** A producer or consumer that is not a container. */
export async function foreignClient() {
  const client = await StompClient.connect(stage.broker);
  stage.defer(() => client.close());
  return client;
}

/** An address for the broker, and a count of the acknowledgements that have gone to it. */
export async function tapBroker() {
  const proxy = await TcpProxy.start(stage.broker);
  const tap = { url: proxy.url, acks: 0 };
  proxy.onClientData = (chunk) => (tap.acks += chunk.toString().match(/(^|\0)ACK\n/g)?.length ?? 0);
  stage.defer(() => proxy.close());
  return tap;
}

/** Whether the broker under test is RabbitMQ. */
export async function onRabbitMq() {
  return /RabbitMQ/.test((await foreignClient()).frames[0].headers.server);
}

export async function onArtemis() {
  return (await foreignClient()).server.includes('Artemis');
}
