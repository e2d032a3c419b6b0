import type { Message, MessageDrivenContext, MessageListener } from 'mdb-container';

export type Order = { id: string; item: string; quantity: number; email: string };

export default class Orders implements MessageListener {
  async onMessage(message: Message, ctx: MessageDrivenContext) {
    const { id, item, quantity, email } = message.json<Order>();
    if (!(quantity > 0)) ctx.deadLetter(`${quantity} is not a quantity`);

    // The row, the send and the receipt of this message commit together, or not at all.
    await ctx.db('orders').insert({ id, item, quantity });
    await ctx.send('/queue/confirmations', { id, email });
    await ctx.resources.warehouse.checkStock(item, quantity);
  }
}
