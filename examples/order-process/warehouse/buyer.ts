import type { Context } from 'mdb-container';

export default class Buyer {
  async review(ctx: Context) {
    const items = await ctx.db('stock').where({ available: 0 }).pluck('item');
    for (const item of items) await ctx.lookup<Buyer>('Buyer').reorder(item);
  }

  /** Asynchronous, so that each item is retried on its own. */
  async reorder(ctx: Context, item: string) {
    await ctx.send('/queue/suppliers', { item });
  }
}
