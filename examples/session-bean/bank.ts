import type { Context } from 'mdb-container';
import { moveMoney, type Transfer } from './legacy';

/** Bean-managed, so a failure spoils its own transaction and leaves the caller's alone. */
export default class Bank {
  async transfer(ctx: Context, transfer: Transfer): Promise<'done' | 'try-again' | 'refused'> {
    const { userTransaction } = ctx;
    await userTransaction.begin();
    try {
      // This commits before the listener does. After a crash between the two, `once` keeps it from running again.
      await ctx.once('move', () => moveMoney(ctx.db, transfer));
      await userTransaction.commit();
      return 'done';
    } catch (error) {
      if (userTransaction.status !== 'no-transaction') await userTransaction.rollback();
      if (ctx.isTransient(error)) return 'try-again';
      ctx.log.warn('The transfer is dropped', { error });
      return 'refused';
    }
  }
}
