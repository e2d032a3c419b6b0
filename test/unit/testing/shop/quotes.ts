import { IllegalStateError } from 'mdb-container';
import { priceOf, Unlisted } from './prices';

export default class Quotes {
  async onMessage(message, ctx) {
    await ctx.db('effects').insert({ id: message.text() });
    try {
      if (message.text() === 'illegal') await ctx.userTransaction.begin();
      return `${priceOf(message.text())} ${ctx.env.CURRENCY}`;
    } catch (error) {
      if (error instanceof Unlisted) return 'unlisted';
      if (error instanceof IllegalStateError) return 'illegal';
      throw error;
    }
  }
}
