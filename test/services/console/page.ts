import { runShop } from '../../support/console-shop.cjs';
import { stage } from '../../support/stage';
import { until } from '../../support/until';
import { startConsole } from '../../unit/console/support';
import { launchChromium } from './browser.cjs';

let browser, faults;

/** The running test's page. */
export let page;

beforeAll(async () => (browser = await launchChromium()));
afterAll(() => browser.close());
beforeEach(() => (faults = []));
afterEach(() => expect(faults).toEqual([]));

export async function visit(url, options = {}) {
  const opened = (page = await browser.newPage({ viewport: { width: 1280, height: 720 }, ...options }));
  stage.defer(() => opened.close());
  page.on('pageerror', (error) => faults.push(error.message));
  await page.goto(url);
  await page.locator('main').waitFor();
}

/** Deploys `Orders` and any `others` in a container with a console, on the stage's broker and database. */
export async function deployWatched(bean, others = {}, module = {}) {
  const admin = await startConsole();
  const app = await admin.deploy(bean, module, others);
  return { admin, app, open: (view = '', options = {}) => visit(`${admin.url}#/${view}`, options) };
}

/** Runs the shop in a process of its own until the test ends. */
export async function startShop(options?) {
  const shop = await runShop(options);
  stage.defer(() => (shop.child.kill('SIGCONT'), shop.stop()));
  return shop;
}

export async function search(id) {
  await page.getByLabel('Search by message id').fill(id);
  await page.keyboard.press('Enter');
}

export const goTo = (view) => page.locator('header').getByRole('link', { name: view }).click();

/** Awaits an element with this text. */
export async function shown(selector, hasText) {
  const found = page.locator(selector, { hasText }).first();
  await found.waitFor();
  return found;
}

export const button = (name, within = page) => within.getByRole('button', { name, exact: typeof name === 'string' });

/** Awaits the dialog that asks this, and answers it. */
export async function answer(question, verb) {
  await button(verb, await shown('dialog', question)).click();
}

/** Awaits `count` more answers from a route that the page polls, by when it has drawn all but the last. */
export async function polled(route, count = 2) {
  for (let left = count; left > 0; left--) await page.waitForResponse((reply) => reply.url().includes(`api/${route}`));
}

export function untilCount(selector, count) {
  return until(async () => (await page.locator(selector).count()) === count);
}

/** Sends the bodies in one transaction, under their keys as ids. */
export function sendEach(app, bodies, destination = stage.queue()) {
  return app.transaction(async (ctx) => {
    for (const [id, body] of Object.entries(bodies)) await ctx.send(destination, body, { id });
  });
}
