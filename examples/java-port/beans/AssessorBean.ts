import type { Context } from 'mdb-container';

export interface Claim {
  id: string;
  amount: number;
}

/** ejb-jar.xml declares it an application exception with no rollback, so the claim's row is committed. */
class ClaimReferred extends Error {}

export default class AssessorBean {
  async assess(ctx: Context, { id, amount }: Claim): Promise<void> {
    const referred = amount > Number(ctx.env.limit);
    await ctx.db('claims').insert({ id, amount, state: referred ? 'referred' : 'approved' });
    if (referred) throw new ClaimReferred(`Claim ${id} is above the limit`);
  }
}
