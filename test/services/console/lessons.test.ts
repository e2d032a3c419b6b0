import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { CLI } from '../../support/console-shop.cjs';
import { stage } from '../../support/stage';
import { button, page, search, shown, startShop, visit } from './page';

const env = { BROKER_URL: 'embedded://127.0.0.1:0', DATABASE_URL: 'sqlite:lesson.db' };

async function send(destination, id, body = id, headers = '') {
  await page.getByLabel('Destination').fill(destination);
  await page.getByLabel('Body').fill(body);
  await page.getByLabel('Headers').fill(headers);
  await page.getByLabel('Id,').fill(id);
  await button('Send').click();
  await shown('#sent', `Sent as ${id}`);
}

const delivered = (id, bean) => shown('.delivery', new RegExp(`${id}.*committed.*${bean}`));
const deliveries = (hasText) => page.locator('.delivery', { hasText }).count();

test('the lessons on queues, topics, durable subscriptions, selectors and replies can be followed on the page', async () => {
  const directory = join(stage.directory, 'lesson');
  cpSync(join(__dirname, '../../../examples/jms'), directory, {
    recursive: true,
    filter: (path) => !/\.mdb$|\.db/.test(path),
  });
  const lesson = await startShop({ directory, env });
  await visit(lesson.url);
  await send('/queue/parcels', 'parcel');
  await delivered('parcel', 'Packer');
  await send('/topic/news', 'headline');
  for (const bean of ['Archive', 'Ticker']) await delivered('headline', bean);

  await send('/topic/payments', 'small', 'a', 'amount=20\ncountry=CA');
  await send('/topic/payments', 'stateless', 'b', 'amount=5000');
  await send('/topic/payments', 'large', 'c', 'amount=5000\ncountry=CA');
  await delivered('large', 'Fraud');
  expect([await deliveries('Packer'), await deliveries('Fraud')]).toEqual([1, 1]);

  await send('/queue/quotes', 'question', '{ "kilos": 2 }', 'reply-to=/queue/parcels');
  await delivered('question', 'Quotes');
  await search('question');
  await shown('.message[data-depth="1"]', /\/queue\/parcels.*committed.*Packer/);

  lesson.child.kill();
  await once(lesson.child, 'close');
  await promisify(execFile)(process.execPath, [CLI, 'send', '/topic/news', 'a', '--id', 'missed'], {
    cwd: directory,
    env: { ...process.env, ...env },
  });
  await visit((await startShop({ directory, env })).url);
  await send('/topic/news', 'fresh');
  await delivered('missed', 'Archive');
  await delivered('fresh', 'Ticker');
  expect(await deliveries('Ticker')).toBe(1);
});
