import type { Message, MessageDrivenContext, MessageListener } from 'mdb-container';

export default class Customers implements MessageListener {
  async onMessage(message: Message, ctx: MessageDrivenContext) {
    await ctx.db('customers').insert({ id: message.json<{ id: string }>().id });
  }
}
