import type { Message, MessageDrivenContext, MessageListener } from 'mdb-container';

export type PurchaseOrder = { id: string; number?: string; retries?: number };

const MOST_RETRIES = 2;

export default class PurchaseOrders implements MessageListener {
  async onMessage(message: Message, ctx: MessageDrivenContext) {
    const { id, number, retries = 0 } = message.json<PurchaseOrder>();
    if (number) {
      await ctx.db('purchase_orders').insert({ id, number, retries, state: 'PROCESSED' });
    } else if (retries < MOST_RETRIES) {
      // This delivery commits, and the order goes back as a new message, with a counter of its own.
      await ctx.send(message.destination, { id, retries: retries + 1 }, { headers: { state: 'NEW' } });
    } else {
      throw new Error(`Purchase order ${id} has no number`);
    }
  }
}
