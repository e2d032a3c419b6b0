import type { ExceptionHandler, Message, MessageDrivenContext } from 'mdb-container';

/** Wraps a message that no retry can help, and hands it to whoever reads the poison queue. */
export default class Poison implements ExceptionHandler {
  async onException(error: unknown, message: Message, ctx: MessageDrivenContext) {
    if (ctx.isTransient(error)) throw error;
    await ctx.send('/queue/poison', { error: String(error), from: message.destination, body: message.text() });
  }
}
