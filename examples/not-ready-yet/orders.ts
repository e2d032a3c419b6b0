import type { Message, MessageDrivenContext, MessageListener } from 'mdb-container';

/** Stores the order if its customer has arrived, and says whether it did. */
async function place(message: Message, ctx: MessageDrivenContext): Promise<boolean> {
  const { id, customer } = message.json<{ id: string; customer: string }>();
  if (!(await ctx.db('customers').where({ id: customer }).first())) return false;
  await ctx.db('customer_orders').insert({ id, customer });
  return true;
}

/** Spends an attempt each time, up to `maxDeliveries`. */
export class RollingBack implements MessageListener {
  async onMessage(message: Message, ctx: MessageDrivenContext) {
    if (!(await place(message, ctx))) ctx.setRollbackOnly();
  }
}

/** Spends no attempt, and waits up to `maxAge`. */
export class Deferring implements MessageListener {
  async onMessage(message: Message, ctx: MessageDrivenContext) {
    if (!(await place(message, ctx))) ctx.defer('1m');
  }
}

/** Commits, and puts the message at the back of the queue, up to `maxHops` times. */
export class Forwarding implements MessageListener {
  async onMessage(message: Message, ctx: MessageDrivenContext) {
    if (!(await place(message, ctx))) await ctx.forward(message.destination, { delay: '1m' });
  }
}
