import type { Application } from 'mdb-container';
import type { Booking } from './bookings';

/** The polling form. `true` commits both sides, and `false` leaves the message for the next call. */
export function seatWaitingGuests(app: Application) {
  return app.forEachMessage(['/queue/waiting.web', '/queue/waiting.phone'], async (message, ctx) => {
    const { seat, guest } = message.json<Booking>();
    if (await ctx.db('bookings').where({ seat }).first()) return false;
    await ctx.db('bookings').insert({ seat, guest });
    return true;
  });
}
