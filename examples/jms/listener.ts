import type { Message, MessageDrivenContext, MessageListener } from 'mdb-container';

/** Only says what it was given, since these lessons are about who gets a message. */
export default class Listener implements MessageListener {
  onMessage(message: Message, ctx: MessageDrivenContext) {
    ctx.log.info(`Got ${message.text()}`);
  }
}
