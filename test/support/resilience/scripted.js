const { once } = require('node:events');

/** Does what the message's text says. With `env.cured`, the faults that can pass have passed. */
class Scripted {
  postConstruct(ctx) {
    if (ctx.env.broken && !ctx.env.cured) throw new Error('no instance');
  }

  async onMessage(message, ctx) {
    const text = message.text();
    if (text.startsWith('waits') && !ctx.env.cured) {
      const signalled = once(process, 'SIGTERM');
      ctx.log.info('waiting');
      await signalled;
    }
    await this.work(text, ctx);
    if (text === 'kills') process.kill(process.pid, 'SIGKILL');
    if (text === 'condemned') ctx.deadLetter('it said so');
    if (text === 'hopeless') throw new Error('it always fails');
    if (ctx.env.cured) return;
    if (text === 'fails') throw new Error('it failed');
    if (text === 'defers') ctx.defer(10);
    if (text === 'hangs') {
      ctx.log.info('hanging');
      await new Promise(() => setInterval(() => {}, 1000));
    }
    if (text === 'blocks') Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ctx.env.blockMs);
  }

  async work(text, ctx) {
    await ctx.db('effects').insert({ id: text });
    await ctx.send(ctx.env.out, text);
  }
}

class Hooked extends Scripted {
  onException(error) {
    throw error;
  }

  afterCommit() {}
}

class BeanManaged extends Scripted {
  work(text, ctx) {
    return ctx.once('work', () => super.work(text, ctx));
  }
}

module.exports = { Scripted, Hooked, BeanManaged };
