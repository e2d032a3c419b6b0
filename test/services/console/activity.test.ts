import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as pause } from 'node:timers/promises';
import { deliveryMachine } from '../../../container/engine/delivery/machine';
import { AUDIT, EXPLAINED } from '../../support/explained-beans';
import { stage } from '../../support/stage';
import { until } from '../../support/until';
import { button, deployWatched, page, polled, sendEach, shown, startShop, untilCount, visit } from './page';

const data = (selector, name) => page.$$eval(selector, (nodes, name) => nodes.map((node) => node.dataset[name]), name);
const focused = () => page.evaluate(() => document.activeElement.textContent);

test('the page draws the real machine, explains a state, and needs no network', async () => {
  const { admin, open } = await deployWatched({ module() {} });
  await open();
  await page.hover('[data-state=committing]');
  expect((await data('.state', 'state')).sort()).toEqual(Object.keys(deliveryMachine.config.states).sort());
  const help = await shown('#state-help', deliveryMachine.config.states.committing.description);
  expect(await help.textContent()).toContain('IN_DOUBT [doubtedBefore] → rollingBack');
  await page.getByLabel('show guards').check();
  await shown('#labels', '[seenBefore]');
  const requested = await page.evaluate(() => performance.getEntriesByType('resource').map(({ name }) => name));
  expect(requested.filter((url) => !url.startsWith(admin.url))).toEqual([]);
});

test('a message sent from the form is followed, and a picked attempt shows its path and why', async () => {
  const module = (message) => (message.deliveryCount === 1 ? Promise.reject(new Error('Gateway down')) : undefined);
  await (await deployWatched({ module })).open();
  await page.getByLabel('Body').fill('{ "item": "kettle" }');
  await page.getByLabel('Headers').fill('region = north');
  await page.getByLabel('Id,').fill('order-1');
  await button('Send').dblclick();
  await shown('#sent', 'Sent as order-1');
  await shown('#detail', 'committed');

  await (await shown('.delivery', 'rolled-back')).click();
  await shown('.why', /Gateway down.*Attempt 1 failed/);
  await shown('#detail', 'region: north');
  const path = await page.locator('.steps b').allTextContents();
  expect(path.slice(-4)).toEqual(['invoking', 'rollingBack', 'retrying', 'waiting']);
  expect((await data('.state.taken', 'state')).sort()).toEqual(path.toSorted());
  const arrows = path.slice(1).map((state, index) => `${path[index]} ${state}`);
  expect((await data('#arrows .taken', 'arrow')).sort()).toEqual(arrows.sort());
  expect(await page.locator('.delivery').count()).toBe(2);
  await page.selectOption('#filter', 'committed');
  await untilCount('.delivery', 1);

  // The filter hides the duplicate, and shows an earlier delivery of the same id.
  await button('Send').click();
  await shown('#detail .headline', 'duplicate');

  const long = `order-${'7'.repeat(2000)}`;
  await page.getByLabel('Id,').fill(long);
  await button('Send').click();
  await shown('#detail .headline', new RegExp(`${long}committed`));
  await page.locator('#detail .headline a').click();
  await shown('.message', 'committed');
  await page.goBack();

  await page.getByLabel('Destination').fill('orders');
  await button('Send').click();
  await shown('#sent', 'not a destination');
  await page.getByLabel('Destination').fill(stage.queue('inn'));
  await button('Send').click();
  await shown('#sent', new RegExp(`No bean here reads.*Did you mean ${stage.queue()}\\?`));
});

test('each ending is worded and coloured as the database has it', async () => {
  const beans = Object.entries(EXPLAINED).map(([name, { bean }]) => [
    name,
    { ...bean, destination: stage.queue(name) },
  ]);
  const { admin, app, open } = await deployWatched({ module() {} }, { ...Object.fromEntries(beans), Audit: AUDIT });
  for (const [name, { why, rows }] of Object.entries(EXPLAINED)) {
    await app.send(stage.queue(name), 'a', { id: name });
    await until(async () => (await admin.read('deliveries?after=0')).some((d) => d.bean === name && why.test(d.why)));
    expect(await stage.effects()).toEqual(rows);
    await stage.db('effects').delete();
  }
  await open();
  for (const [name, { why, tone }] of Object.entries(EXPLAINED)) {
    await page
      .locator('.delivery', { has: page.getByText(name, { exact: true }) })
      .first()
      .click();
    await shown(`.why[data-tone=${tone}] p:last-child`, why);
    await page.locator(`.delivery[aria-pressed=true] .badge[data-tone=${tone}]`).waitFor();
  }
  await shown('.bean', /^failsUnderBmt.*BMT.*1 failed$/);
  expect(await page.getAttribute('[data-state=keepingCopy]', 'data-tone')).toBe('bad');
});

test('a delivery shows each call, its attribute, and what it did to which transaction', async () => {
  const module = (_, ctx) =>
    ctx
      .lookup('Audit')
      .record()
      .then(() => ctx.lookup('Credit').check());
  const Credit = { kind: 'stateless', module: { check: (ctx) => ctx.setRollbackOnly() } };
  const { app, open } = await deployWatched({ module, redelivery: { maxDeliveries: 1 } }, { Audit: AUDIT, Credit });
  await app.send(stage.queue(), 'a');
  await open();
  await shown('.calls', 'Credit');
  expect((await page.locator('.calls li').allInnerTexts()).map((text) => text.replace(/\s+/g, ' '))).toEqual([
    'Orders.onMessage Required began T1 rolled back T1',
    'Audit.record RequiresNew suspended T1 began T2 committed T2',
    'Credit.check Required joined T1 doomed T1 setRollbackOnly was called',
  ]);
});

test('a list of steps that is cut pairs no transaction with the end of another', async () => {
  const module = async (_, { userTransaction }) => {
    for (let line = 0; line < 60; line++) await userTransaction.begin().then(() => userTransaction.commit());
  };
  const { app, open } = await deployWatched({ module, transactionType: 'Bean' });
  await app.send(stage.queue(), 'a');
  await open();
  await shown('.calls', /began T50committed T50and 20 more steps$/);
  await shown('.why', '60 separate transactions in Orders.onMessage committed');
});

test("in lesson 4, a transfer to no account says that the bank's transaction rolled back", async () => {
  const directory = join(stage.directory, 'lesson');
  cpSync(join(__dirname, '../../../examples/session-bean'), directory, {
    recursive: true,
    filter: (path) => !/\.mdb$|\.db/.test(path),
  });
  const lesson = await startShop({
    directory,
    env: { BROKER_URL: 'embedded://127.0.0.1:0', DATABASE_URL: 'sqlite:lesson.db' },
  });
  await visit(lesson.url);
  await page.getByLabel('Body').fill('{ "from": "ada", "to": "nobody", "amount": 1 }');
  await button('Send').click();
  await shown(
    '.why[data-tone=warn]',
    /Its own transaction committed.*A separate transaction in Bank.transfer rolled back/,
  );
  await shown('#detail .headline', 'committed, partly undone');
});

test('at 200 messages a second the list holds still, and every click opens its own row', async () => {
  const { admin, app, open } = await deployWatched({ module() {} });
  let sending = true;
  const traffic = (async () => {
    for (let round = 0; sending; round++) {
      const bodies = Array.from({ length: 20 }, (_, n) => [`order-${round}-${n}-created`, 'a']);
      await Promise.all([sendEach(app, Object.fromEntries(bodies)), pause(100)]);
    }
  })();
  stage.defer(() => ((sending = false), traffic));
  await open();
  await shown('.delivery', 'order');
  await page.getByLabel('Id,').fill('mine');
  await button('Send').click();
  await shown('#detail .headline', 'minecommitted');
  await page.hover('#deliveries .scroll');
  await shown('.live', /show \d+ newer/);
  const rows = await page.$$eval('.delivery .id', (ids) =>
    ids.slice(0, 6).map((id) => ({ id: id.textContent, ...id.getBoundingClientRect().toJSON() })),
  );
  // By now the server has forgotten these deliveries.
  await until(async () => !(await admin.read('overview')).deliveries.some(({ messageId }) => messageId === rows[0].id));
  for (let click = 0; click < 30; click++) {
    const { id, x, y } = rows[(click * 5) % rows.length];
    await page.mouse.click(x + 5, y + 5);
    await shown('#detail .headline', id);
  }

  await page.mouse.move(640, 20);
  await page.keyboard.press('ArrowDown');
  const row = await focused();
  await polled('status');
  expect([await focused(), row]).toEqual([row, expect.stringContaining(rows[2].id)]);
  await button(/show [\d,]+ newer/).click();
  await shown('.live', 'Live');
  await until(async () => (await page.locator('.delivery .id').first().textContent()) !== rows[0].id);
});

test('a double click pauses, a key resumes, and the focus stays on the button', async () => {
  const { app, open } = await deployWatched({ module() {} });
  await open();
  await button('Pause Orders').dblclick({ delay: 150 });
  await shown('.bean', 'paused');
  await polled('status');
  expect([app.health().beans.Orders.state, await focused()]).toEqual(['paused', 'Resume']);
  await page.keyboard.press('Enter');
  await button('Pause Orders').waitFor();
  expect([app.health().beans.Orders.state, await focused()]).toEqual(['running', 'Pause']);
});
