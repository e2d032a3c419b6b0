import type { Knex } from 'knex';

export type Transfer = { from: string; to: string; amount: number };

/** Fails in two ways. Opposite transfers can deadlock, which passes. An overdraft or a wrong name never heals. */
export async function moveMoney(db: Knex, { from, to, amount }: Transfer): Promise<void> {
  const debited = await db('accounts').where({ name: from }).decrement('balance', amount);
  const credited = await db('accounts').where({ name: to }).increment('balance', amount);
  if (!debited || !credited) throw new Error(`There is no account named ${debited ? to : from}`);
}
