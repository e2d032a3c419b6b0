// `effects` has no unique key, so nothing but the container prevents a double.
async function handle(message, ctx) {
  const { number, key, sequence, failsOnce } = message.json();
  const [{ position }] = await ctx.db('effects').insert({ number, key, sequence }).returning('position');
  await ctx.send('/queue/chaos.out', { number, position });
  if (failsOnce && message.deliveryCount === 1) throw new Error('planned failure');
}

exports.Single = class {
  onMessage(message, ctx) {
    return handle(message, ctx);
  }
};

exports.Batch = class {
  async onMessages(messages, ctx) {
    for (const message of messages) await handle(message, ctx);
  }
};
