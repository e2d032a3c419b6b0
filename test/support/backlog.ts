import { latch, stage } from './stage';
import { until } from './until';

export const IDS = Array.from({ length: 12 }, (_, index) => `m${10 + index}`);

/**
 * Deploys a listener that starts on its first message only when all the others wait behind it. `deployWithBacklog` ends
 * with a resume, which needs a connection, and these listeners may hold the only one until their test goes on.
 */
export async function withBacklog(
  onMessage,
  { ids = IDS, headers = (_) => ({}), listener = {}, descriptor = {} } = {},
) {
  const buffered = latch();
  const module = (message, ctx) => buffered.then(() => onMessage(message, ctx));
  const bean = { module, prefetch: 50, redelivery: { maxDeliveries: 1 }, ...listener };
  const app = await stage.deploy({ Orders: bean }, descriptor);
  await app.transaction(async (ctx) => {
    for (const id of ids) await ctx.send(stage.queue(), id, { id, headers: headers(id) });
  });
  await until(() => app.health().beans.Orders.buffered === ids.length - 1);
  buffered.open();
  return app;
}

export const claimed = () => stage.stored.finished();
