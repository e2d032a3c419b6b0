import { stage } from '../../support/stage';
import { until } from '../../support/until';
import { answer, button, deployWatched, page, search, sendEach, shown, untilCount } from './page';

const Orders = {
  async onMessage(message, ctx) {
    if (message.id !== 'order-4711') return;
    if (message.deliveryCount === 1) throw new Error('Gateway down');
    await ctx.send(stage.queue('payments'), 'pay', { id: 'payment-1' });
    await ctx.timers.set('remind', { after: 1 });
  },
  onTimeout() {},
};
const others = () => ({
  Payments: {
    destination: stage.queue('payments'),
    module: (_, ctx) => ctx.send(stage.queue('mail'), 'hi', { id: 'mail-1' }),
  },
  Mail: { destination: stage.queue('mail'), module: (_, ctx) => ctx.deadLetter('No address') },
});

test('a search shows the tree of what another container did before it stopped, after 1,000 other messages', async () => {
  const earlier = await stage.deploy({ Orders: { module: Orders }, ...others() }, { history: 'full' });
  await earlier.send(stage.queue(), 'a kettle', { id: 'order-4711' });
  await stage.untilSettled(earlier, 4);
  await earlier.stop();
  const { app, open } = await deployWatched({ module: { onMessage() {} }, batch: { size: 100 } }, others());
  await sendEach(app, Object.fromEntries(Array.from({ length: 1000 }, (_, n) => [`other-${n}`, 'a'])));
  await stage.untilSettled(app, 1004);

  await open();
  await search('mail-1');
  await untilCount('.message', 4);
  await shown('.message[data-depth="0"]', /order-4711.*sent.*rolled-back.*Gateway down.*committed.*Orders, delivery 2/);
  await shown('.message[data-depth="1"]', /timer: onTimeout.*committed/);
  await shown('.message[data-depth="1"]:has(+ [data-depth="2"])', /payment-1.*by Orders.*committed.*Payments/);
  await shown('.sought[data-depth="2"]', /mail-1.*dead-lettered.*No address/);
  await page.getByText('Body and headers').first().click();
  await shown('.message .body', 'a kettle');
  await page.getByText('Find the dead letter').click();
  await shown('#dead tbody tr', 'mail-1');
  await search('order-9');
  await shown('#history', 'No message or conversation has this id');
});

test('a search shows what is still to come, what was discarded, and what the history leaves out', async () => {
  const module = {
    async placed(_, ctx) {
      ctx.state.step = 'charging';
      await ctx.timers.set('expire', { after: '30m' });
      await ctx.send(stage.queue('mail'), 'pay', { id: 'charge-1' });
      await ctx.send(stage.queue('mail'), 'hi', { id: 'reminder-1', delay: '1h' });
    },
    onTimeout() {},
  };
  const { app, open } = await deployWatched(
    { module, dispatch: { by: 'body.type', methods: { Placed: 'placed' } }, state: { key: 'body.cart' } },
    others(),
  );
  await sendEach(app, { 'order-1': { type: 'Placed', cart: 'cart-9' } });
  await stage.untilDead(app);
  await app.deadLetters.purge('charge-1');
  await open();
  await shown('.delivery', 'Orders.placed');
  await search('order-1');
  await shown('.process', /cart-9 of Orders is open.*"step": "charging"/s);
  for (const text of [/timer: onTimeout.*due on.*scheduled/, /reminder-1.*due on.*scheduled/, /charge-1.*discarded/])
    await shown('.message[data-depth="1"]', text);
  await shown('#kept', /history: outcomes.*Earlier attempts.*left out.*7 d ago/);
});

test('among 1,000 timers a schedule shows its last run and is run again, and a timer is found and cancelled', async () => {
  const fired = [];
  const module = {
    async onMessage(_, ctx) {
      for (let order = 0; order < 1000; order++) await ctx.timers.set(`order-${order}`, { after: '30m' });
      await ctx.send(stage.queue(), 'a', { id: 'reminder', delay: '1h' });
    },
    onTimeout: ({ key }) => void fired.push(key),
  };
  let full = true;
  const Reports = {
    kind: 'stateless',
    module: { nightly: () => (full ? Promise.reject(new Error('Disk full')) : undefined) },
    schedule: { nightly: { cron: '0 2 1 1 *' } },
    redelivery: { maxDeliveries: 1 },
  };
  const { app, open } = await deployWatched({ module, timeout: '2m' }, { Reports });
  await app.send(stage.queue(), 'a');
  await open('scheduled');
  await shown('#scheduled .pager', '1–50 and more');
  for (const result of [/dead-lettered.*Disk full/, /committed/]) {
    await button('Run now', await shown('#schedules tr', 'nightly')).click();
    await answer('Run nightly now?', 'Run now');
    await shown('#schedules tr', result);
    full = false;
  }
  await button('Next').click();
  await shown('#scheduled .pager', '51–100');

  for (const [key, verb, confirmation] of [
    ['order-998', 'Run now', 'Run now'],
    ['order-999', 'Cancel', 'Cancel the timer'],
    ['reminder', 'Cancel', 'Cancel the send'],
  ]) {
    await page.getByLabel('Search timers').fill(key);
    await button(verb, await shown('#scheduled tr', key)).click();
    await answer(key, confirmation);
    await untilCount('dialog', 0);
    await shown('#notice p', key);
  }
  await until(async () => (await stage.stored.timers()).length === 999);
  expect([fired, await stage.stored.sends()]).toEqual([['order-998'], []]);
});

test('schedules, timers and delayed sends are listed, and a timer that died is counted', async () => {
  const module = {
    async onMessage(_, ctx) {
      await ctx.timers.set('expire-4711', { after: '30m', info: { order: 4711 } });
      await ctx.send(stage.queue(), 'a', { id: 'reminder', delay: '20h' });
      await ctx.lookup('Reports').export();
    },
    onTimeout() {},
  };
  const Reports = {
    kind: 'stateless',
    module: { reconcile() {}, export: () => Promise.reject(new Error('Disk full')) },
    schedule: { reconcile: { cron: '0 2 1 1 *', zone: 'Europe/Berlin' } },
    asynchronous: ['export'],
    redelivery: { maxDeliveries: 1 },
  };
  const { app, open } = await deployWatched({ module }, { Reports });
  await app.send(stage.queue(), 'a');
  await until(() => app.deadLetters.count());
  await open('scheduled');
  await shown('#scheduled tr', /expire-4711timerOrders.*in (29|30) min.*{"order":4711}/);
  await shown('#scheduled tr', /reminderdelayed sendOrders.*in (19|20) h.*to \/queue\//);
  await shown('#schedules tr', /reconcileReports.*0 2 1 1 \* \(Europe\/Berlin\)/);
  await shown('nav a', 'Dead letters 1');
  await page.getByRole('link', { name: 'Activity' }).click();
  await shown('.bean', /Reports.*reconcile.*1 dead-lettered/);
});
