import type { Message, MessageDrivenContext, MessageListener } from 'mdb-container';
import type Bank from './bank';
import type { Transfer } from './legacy';

/** Container-managed, so it can ask for the message again. It does so only for what deserves another try. */
export default class Transfers implements MessageListener {
  async onMessage(message: Message, ctx: MessageDrivenContext) {
    const result = await ctx.lookup<Bank>('Bank').transfer(message.json<Transfer>());
    if (result === 'try-again') ctx.setRollbackOnly();
  }
}
