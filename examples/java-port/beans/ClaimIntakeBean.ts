import type { Message, MessageDrivenContext, MessageListener } from 'mdb-container';
import type AssessorBean from './AssessorBean';
import type { Claim } from './AssessorBean';

export default class ClaimIntakeBean implements MessageListener {
  async onMessage(message: Message, ctx: MessageDrivenContext): Promise<void> {
    const claim = message.json<Claim>();
    await ctx.lookup<AssessorBean>('ejb/Assessor').assess(claim);
    await ctx.send('jms/Payouts', claim);
  }
}
