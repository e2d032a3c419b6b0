import type { Message, MessageDrivenContext, MessageListener } from 'mdb-container';

export default class Quotes implements MessageListener {
  async onMessage(message: Message, ctx: MessageDrivenContext) {
    const { kilos } = message.json<{ kilos: number }>();
    await ctx.reply({ cents: 500 + kilos * 120 });
  }
}
