import type { Message, MessageDrivenContext, MessageListener } from 'mdb-container';

type Event = { sequence: number; name: string; country: string };

/** There is no ordering code here: the container holds an early message back until its turn. */
export default class Resequencer implements MessageListener {
  async onMessage(message: Message, ctx: MessageDrivenContext) {
    const { sequence, name, country } = message.json<Event>();
    await ctx.db('released').insert({ sequence, name, country });
    return { sequence, name, country };
  }
}
