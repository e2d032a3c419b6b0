import type { BatchListener, Context, Message, MessageDrivenContext } from 'mdb-container';

type Reading = { meter: string; value: number };

export default class Readings implements BatchListener {
  /** One transaction for all of them. If it fails, the batch is split until the culprit is alone. */
  async onMessages(messages: Message[], ctx: MessageDrivenContext) {
    const readings = messages.map((message) => message.json<Reading>());
    await ctx.db('readings').insert(readings.map(({ meter, value }) => ({ meter, value })));
  }

  /** An expensive message gets a transaction of its own. */
  runsAlone(message: Message) {
    return message.headers.expensive === 'true';
  }

  afterCommit(messages: Message[], ctx: Context) {
    ctx.log.info(`Stored ${messages.length}`);
  }
}
