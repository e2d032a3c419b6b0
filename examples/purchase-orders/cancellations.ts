import type { Message, MessageDrivenContext, MessageListener } from 'mdb-container';

export default class Cancellations implements MessageListener {
  async onMessage(message: Message, ctx: MessageDrivenContext) {
    const { id } = message.json<{ id: string }>();
    const found = await ctx.db('purchase_orders').where({ id }).update({ state: 'CANCELLED' });
    if (!found) throw new Error(`There is no purchase order ${id}`);
  }
}
