import { stage } from '../../support/stage';
import { button, deployWatched, page, sendEach, shown } from './page';

const NAME = 'InternationalOrderConfirmations';

/** Runs in the page: the words that are broken across lines, other than at a hyphen or slash. */
function brokenWords() {
  const broken = [];
  const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  for (let node; (node = texts.nextNode());) {
    if (node.parentElement.closest('pre')) continue;
    for (const { 0: word, index } of node.data.matchAll(/[A-Za-z]{2,}/g)) {
      const range = new Range();
      range.setStart(node, index);
      range.setEnd(node, index + word.length);
      if (new Set([...range.getClientRects()].map(({ top }) => top)).size > 1) broken.push(word);
    }
  }
  return broken;
}

/** Runs in the page. */
function inView(selector) {
  const { top, bottom, left, right, height } = document.querySelector(selector).getBoundingClientRect();
  return height > 0 && top >= 0 && left >= 0 && bottom <= innerHeight && right <= innerWidth;
}

test('at each size the text can be read, and on a laptop the work is on one screen', async () => {
  const module = (_, ctx) => ctx.deadLetter('The payment gateway refused the card, and gave no reason for it');
  const { app, open } = await deployWatched({ module }, { [NAME]: { module, destination: stage.queue('long') } });
  await sendEach(app, { 'order-4711-created': 'a' }, stage.queue('long'));
  await stage.untilDead(app);
  await app.pause(NAME);
  await app.send(stage.queue('long'), 'b');
  await app.send(stage.queue('long'), 'c', { delay: '1h' });
  await open();
  await page.getByLabel('Id,').fill('order-4712-created');
  await button('Send').click();
  await shown('#detail', 'order-4712-created');
  await page.hover('[data-state=rollingBack]');
  await shown('#state-help', 'retrying');
  const parts = ['#chart', '#state-help .ways', '#send .primary', '#sent', '#detail .why', '.delivery'];
  for (const part of parts) expect([part, await page.evaluate(inView, part)]).toEqual([part, true]);

  for (const [width, height] of [
    [1280, 720],
    [1920, 1080],
    [390, 844],
  ]) {
    await page.setViewportSize({ width, height });
    for (const [view, part] of [
      ['Dead letters', '#dead tbody'],
      ['Containers', '#pace tbody'],
      ['Scheduled', '#scheduled tbody'],
      ['Activity', '#beans'],
    ]) {
      await page.locator('header').getByRole('link', { name: view }).click();
      await shown(part, NAME);
      const sideways = await page.evaluate(() => document.documentElement.scrollWidth > innerWidth);
      expect([width, view, await page.evaluate(brokenWords), sideways]).toEqual([width, view, [], false]);
    }
    const fontSize = await page.$eval(
      '.state text',
      (text) => parseFloat(getComputedStyle(text).fontSize) * text.getScreenCTM().a,
    );
    expect(fontSize).toBeGreaterThan(10.99);
  }
});

test('on a phone, a chosen delivery comes into view from its top', async () => {
  const { app, open } = await deployWatched({ module: (_, ctx) => ctx.deadLetter('No such customer') });
  await sendEach(app, { 'order-1': 'x '.repeat(2000), 'order-2': 'x '.repeat(2000) });
  await stage.untilDead(app, 2);
  await open('', { viewport: { width: 390, height: 844 } });
  await (await shown('.delivery', 'order-1')).click();
  await shown('#detail .headline', 'order-1');
  for (const part of ['#detail .why', '#detail .path'])
    expect([part, await page.evaluate(inView, part)]).toEqual([part, true]);

  await page.setViewportSize({ width: 1280, height: 720 });
  await page.$eval('#detail', (detail) => (detail.scrollTop = 300));
  await (await shown('.delivery', 'order-2')).click();
  await shown('#detail .headline', 'order-2');
  expect(await page.$eval('#detail', (detail) => detail.scrollTop)).toBe(0);
});

/** Runs in the page: the least contrast of a badge's text with its background, as WCAG measures it. */
function leastContrast() {
  const pixel = new OffscreenCanvas(1, 1).getContext('2d');
  const luminance = (colour) => {
    pixel.fillStyle = colour;
    pixel.fillRect(0, 0, 1, 1);
    const [red, green, blue] = [...pixel.getImageData(0, 0, 1, 1).data].map(
      (byte) => ((byte / 255 + 0.055) / 1.055) ** 2.4,
    );
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05;
  };
  const badge = document.querySelector<HTMLElement>('.badge');
  const ratios = ['good', 'warn', 'bad', 'later', 'neutral'].map((tone) => {
    badge.dataset.tone = tone;
    const { color, backgroundColor } = getComputedStyle(badge);
    const ratio = luminance(color) / luminance(backgroundColor);
    return Math.max(ratio, 1 / ratio);
  });
  return Math.min(...ratios);
}

test('the send form is two keys away, the chart is one stop, and every badge has contrast', async () => {
  await (await deployWatched({ module() {} })).open();
  for (const key of ['Tab', 'Enter']) await page.keyboard.press(key);
  expect(await page.evaluate(() => document.activeElement.ariaLabel)).toBe('Destination');
  await shown('.state', 'received');
  for (const key of ['Shift+Tab', 'Shift+Tab', 'ArrowDown', 'Shift+Tab', 'Shift+Tab']) await page.keyboard.press(key);
  expect(await page.evaluate(() => document.activeElement.closest('label').textContent)).toContain('show guards');

  for (const colorScheme of ['light', 'dark']) {
    await page.emulateMedia({ colorScheme });
    expect(await page.evaluate(leastContrast)).toBeGreaterThan(4.5);
  }
});
