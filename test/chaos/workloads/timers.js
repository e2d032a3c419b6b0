const { join } = require('node:path');
const { countRows } = require('../audit');
const { countMessages, countTimers, postponeSchedules } = require('../stored');
const { countdown, persist } = require('../waiting');

const bean = (name) => ({
  kind: 'stateless',
  module: `${join(__dirname, '../timer-beans.js')}#${name}`,
  concurrency: 2,
  redelivery: { delay: '100ms', maxDeliveries: 20 },
});

// The changed schedule has the same times.
exports.beans = ({ changed }) => {
  const tick = { cron: '* * * * * *', zone: changed ? 'Europe/Berlin' : 'UTC', missed: 'all' };
  const Ticker = { ...bean('Ticker'), schedule: { tick }, asynchronous: ['later'] };
  return { Ticker, Canceller: bean('Canceller') };
};

exports.prepare = async ({ db }) => {
  await db.schema.createTable('ticks', (table) => {
    table.bigInteger('second').index();
    table.bigInteger('previous');
  });
  await db.schema.createTable('timed', (table) => {
    table.string('event', 20);
    table.string('name', 40);
  });
};

/** Lets the schedule catch up, puts its next run out of reach, and waits for the timers. */
exports.finish = async (rig) => {
  const { db } = rig;
  const end = Math.floor(Date.now() / 1000);
  const behind = async () => end - Number((await db('ticks').max({ last: 'second' }).first()).last);
  rig.scheduleCaughtUp = await countdown(behind, 250);
  await persist(() => postponeSchedules(db, 'tick'));
  await countdown(async () => (await countMessages(db, 'waiting')) + (await countTimers(db)), 250);
};

const count = (events) => `sum(case when event in (${events}) then 1 else 0 end)`;

const TIMERS = `(select ${count("'set'")} as sets, ${count("'fired', 'cancelled'")} as ends, ${count("'called'")} as calls
  from timed group by name) as timers`;

exports.audit = async ({ db, scheduleCaughtUp }) => {
  const seconds = await db('ticks').first(
    db.raw('count(*) as runs, count(distinct second) as different, max(second) - min(second) + 1 as span'),
  );
  const timers = async (condition) => Number((await db.fromRaw(TIMERS).whereRaw(condition).count({ n: '*' }))[0].n);
  const [fired, cancelled] = await Promise.all(
    ['fired', 'cancelled'].map((event) => countRows(db, 'timed', { event })),
  );
  console.log(`  ${seconds.runs} scheduled runs, ${fired} timers fired, ${cancelled} cancelled`);
  return {
    'runs lost': seconds.span - seconds.different + Number(!scheduleCaughtUp),
    'runs doubled': seconds.runs - seconds.different,
    'runs overlapping': await countRows(db, 'ticks', db.raw('previous <> second - 1')),
    'timers lost': await timers('ends < sets'),
    'timers doubled': await timers('ends > sets'),
    'calls lost': await timers('calls < sets'),
    'calls doubled': await timers('calls > sets'),
    'timers left': await countTimers(db),
  };
};
