import type { Message, MessageDrivenContext } from 'mdb-container';

export default class Stock {
  async reserve(message: Message, ctx: MessageDrivenContext) {
    const { id, item } = message.json<{ id: string; item: string }>();
    const taken = await ctx.db('stock').where({ item }).where('available', '>', 0).decrement('available');
    if (taken === 0) ctx.defer('1h');
    await ctx.send('/queue/orders', { type: 'StockReserved', id }, { id: `reserved-${id}` });
  }

  async release(message: Message, ctx: MessageDrivenContext) {
    await ctx.db('stock').where('item', message.json<{ item: string }>().item).increment('available');
  }
}
