import type { Message, MessageDrivenContext, Timer } from 'mdb-container';
import { z } from 'zod';

type Order = MessageDrivenContext<{ item?: string; paid?: boolean; reserved?: boolean; expired?: boolean }>;

const v2 = z.object({ item: z.string(), card: z.string(), cents: z.int() });
const v1 = z.object({ item: z.string(), card: z.string(), euros: z.number() });
const OrderPlaced = v2.or(v1.transform(({ euros, ...rest }) => ({ ...rest, cents: Math.round(euros * 100) })));

const publish = (ctx: Order, type: string) =>
  ctx.send('/topic/orders', { type, id: ctx.stateKey, item: ctx.state.item });

export default class Orders {
  async placed(message: Message, ctx: Order) {
    const { item, card, cents } = message.json(OrderPlaced);
    ctx.state.item = item;
    await ctx.timers.set('payment', { after: '30m' });
    await ctx.send('/queue/charges', { type: 'Charge', id: ctx.stateKey, cents, card });
    await publish(ctx, 'OrderAccepted');
  }

  async paid(_: Message, ctx: Order) {
    if (ctx.state.expired) return ctx.send('/queue/charges', { type: 'Refund', id: ctx.stateKey });
    ctx.state.paid = true;
    await ctx.timers.cancel('payment');
    if (ctx.state.reserved) await publish(ctx, 'OrderConfirmed').then(ctx.complete);
  }

  async reserved(_: Message, ctx: Order) {
    if (ctx.state.expired) return publish(ctx, 'OrderWithdrawn');
    ctx.state.reserved = true;
    if (ctx.state.paid) await publish(ctx, 'OrderConfirmed').then(ctx.complete);
  }

  async onTimeout({ key }: Timer, ctx: Order) {
    if (key === 'end') return ctx.complete();
    ctx.state.expired = true;
    if (ctx.state.reserved) await publish(ctx, 'OrderWithdrawn');
    // Until then, a late payment or reservation is undone.
    await ctx.timers.set('end', { after: '1d' });
  }
}
