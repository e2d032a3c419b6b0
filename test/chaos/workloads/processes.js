const { join } = require('node:path');
const { countRows } = require('../audit');
const { countFirings, postponeSchedules } = require('../stored');
const { countdown, persist } = require('../waiting');

const redelivery = { delay: '100ms', maxDeliveries: 20 };
const code = (name) => `${join(__dirname, '../process-beans.js')}#${name}`;

exports.beans = ({ destination }) => ({
  Opener: { kind: 'stateless', module: code('Opener'), env: { destination }, schedule: { open: '* * * * * *' } },
  Race: {
    module: code('Race'),
    destination,
    concurrency: 4,
    redelivery,
    dispatch: { by: 'body.type', methods: { Begin: 'begin', Reply: 'reply' } },
    state: { key: 'body.race' },
  },
});

exports.prepare = ({ db }) =>
  db.schema.createTable('steps', (table) => {
    table.string('race', 40).index();
    table.string('event', 20);
    table.integer('place');
  });

const RACES = `(select count(*) as steps, count(distinct place) as places, max(place) as last,
  sum(case when event = 'opened' then 1 else 0 end) as opened from steps group by race) as races`;
const races = async (db, condition) => Number((await db.fromRaw(RACES).whereRaw(condition).count({ n: '*' }))[0].n);

/** Stops opening races, and waits for those that have begun. */
exports.finish = async ({ db }) => {
  await persist(() => postponeSchedules(db, 'open'));
  await countdown(async () => (await countFirings(db, 'open')) + (await races(db, 'steps < 5')), 250);
};

exports.audit = async ({ db }) => {
  const timerLast = await countRows(db, 'steps', { event: 'timer', place: 4 });
  const all = await races(db, 'opened = 1');
  console.log(`  ${all} processes, in ${timerLast} of which the timer came after both replies`);
  return {
    'processes missing': Number(all === 0),
    'process steps lost': await races(db, 'steps < 5'),
    'process steps doubled': await races(db, 'steps > 5'),
    'process updates lost': await races(db, 'places < steps or last <> steps - 1'),
  };
};
