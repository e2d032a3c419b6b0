import type { Message, MessageDrivenContext, MessageListener } from 'mdb-container';

export type Booking = { seat: string; guest: string };

/** It need not know which queue a message came from: the database commits first, and then that queue is told. */
export default class Bookings implements MessageListener {
  async onMessage(message: Message, ctx: MessageDrivenContext) {
    const { seat, guest } = message.json<Booking>();
    await ctx.db('bookings').insert({ seat, guest });
  }
}
