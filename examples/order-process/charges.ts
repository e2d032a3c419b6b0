import type { Message, MessageDrivenContext } from 'mdb-container';

/** The gateway is outside the transaction, so a crash can repeat a call. It recognises a repeat by the order's id. */
export default class Charges {
  async charge(message: Message, ctx: MessageDrivenContext) {
    const { id, cents, card } = message.json<{ id: string; cents: number; card: string }>();
    if (!(await ctx.resources.cards.charge(id, cents, card))) return;
    await ctx.send('/queue/orders', { type: 'PaymentTaken', id }, { id: `paid-${id}` });
  }

  refund(message: Message, ctx: MessageDrivenContext) {
    return ctx.resources.cards.refund(message.json<{ id: string }>().id);
  }
}
