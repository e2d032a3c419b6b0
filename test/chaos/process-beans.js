const { randomInt } = require('node:crypto');
const { setTimeout: pause } = require('node:timers/promises');

const RACES_A_RUN = 5;
/** Its beginning, two replies and a timer. */
const STEPS = 4;

exports.Opener = class {
  async open(ctx, { at }) {
    for (let index = 0; index < RACES_A_RUN; index++) {
      const race = `${at / 1000} ${index}`;
      await ctx.db('steps').insert({ race, event: 'opened', place: 0 });
      await ctx.send(ctx.env.destination, { type: 'Begin', race });
    }
  }
};

/** Counts in `ctx.state`, and writes each count to `steps`. A lost update shows there as a place that is taken twice. */
async function step(ctx, event, { deliveryCount }) {
  const place = (ctx.state.place ?? 0) + 1;
  await pause(randomInt(10));
  ctx.state.place = place;
  await ctx.db('steps').insert({ race: ctx.stateKey, event, place });
  if (place === STEPS) ctx.complete();
  if (deliveryCount === 1 && randomInt(20) === 0) throw new Error('planned failure');
}

exports.Race = class {
  /** Has the two replies and the timer come due together. */
  async begin(message, ctx) {
    const reply = () => ctx.send(message.destination, { type: 'Reply', race: ctx.stateKey }, { delay: 200 });
    await Promise.all([reply(), reply(), ctx.timers.set('deadline', { after: 200 + randomInt(50) })]);
    await step(ctx, 'begin', message);
  }

  reply(message, ctx) {
    return step(ctx, 'reply', message);
  }

  onTimeout(timer, ctx) {
    return step(ctx, 'timer', timer);
  }
};
