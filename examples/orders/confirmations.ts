import type { Message, MessageDrivenContext, MessageListener } from 'mdb-container';

/** Bean-managed: its message is acknowledged whatever happens, and only what it commits itself stays. */
export default class Confirmations implements MessageListener {
  async onMessage(message: Message, ctx: MessageDrivenContext) {
    const { id, email } = message.json<{ id: string; email: string }>();

    await ctx.userTransaction.begin();
    await ctx.db('orders').where({ id }).update({ confirmed_to: email });
    if (!email.includes('@')) throw new Error(`"${email}" is not an address`);
    await ctx.userTransaction.commit();
  }
}
