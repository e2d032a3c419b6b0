import { IN, moduleOf, start } from './kit';

let app;

beforeEach(async () => {
  app = await start(moduleOf((message, ctx) => ctx.send('/queue/out', { n: message.json().n, of: 2 })));
  await app.send(IN, { n: 1 }, { id: 'good' });
  await app.send(IN, 'not JSON', { id: 'bad' });
  await app.settle();
});

test.each([
  [
    'toHaveOutcomes',
    ['Bean', ['committed', 'dead-lettered']],
    ['Bean', ['committed']],
    "It had [ 'committed', 'dead-lettered' ]",
  ],
  [
    'toHavePassedThrough',
    ['Bean', ['invoking', 'done']],
    ['Bean', ['done', 'invoking']],
    'pass through done > invoking',
  ],
  [
    'toHaveSent',
    ['/queue/out', expect.objectContaining({ n: 1 })],
    ['/queue/out', { n: 1 }],
    '/queue/out { n: 1, of: 2 }',
  ],
  ['toHaveSent', [IN, 'not JSON'], ['/queue/else'], 'Expected a message to be sent to /queue/else'],
  ['toHaveDeadLettered', ['Bean', /not JSON/], ['Bean', 'declined'], "make a dead letter because of 'declined'"],
])('%s passes, fails with the trace, and can be negated', (name, right, wrong, explanation) => {
  expect(app)[name](...right);
  expect(app).not[name](...wrong);
  expect(() => expect(app)[name](...wrong)).toThrow(explanation);
  expect(() => expect(app)[name](...wrong)).toThrow('0s Bean good #1 committed');
  expect(() => expect(app).not[name](...right)).toThrow(' not to ');
});

test('a matcher refuses anything but a test container, even when negated', () => {
  expect(() => expect(Promise.resolve(app)).not.toHaveSent(IN)).toThrow('what testContainer() resolves with');
});
