import type { ExceptionHandler, Message, MessageDrivenContext } from 'mdb-container';
import type { PurchaseOrder } from './purchase-orders';

/** Returning commits this row and consumes the message, so the listener never sees the order again. */
export default class Unprocessable implements ExceptionHandler {
  async onException(error: unknown, message: Message, ctx: MessageDrivenContext) {
    if (ctx.isTransient(error)) throw error;
    const { id, retries = 0 } = message.json<PurchaseOrder>();
    await ctx.db('purchase_orders').insert({ id, retries, state: 'UNPROCESSABLE' });
  }
}
