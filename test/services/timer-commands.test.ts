import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { mdb, writeDescriptor } from '../support/resilience/processes';
import { stage } from '../support/stage';
import { Alarms, job } from '../support/timed-beans';

test('the commands show, run and cancel what is scheduled', async () => {
  const output = async (...words) => {
    const { code, stdout, stderr } = await mdb(...words);
    return code === 0 ? stdout : stderr;
  };
  const module = join(stage.directory, 'bean.js');
  writeFileSync(module, 'module.exports = { tick() {}, later() {}, onTimeout() {} }');
  const schedule = { tick: { cron: '0 2 29 2 *', zone: 'Asia/Tokyo' } };
  writeDescriptor({ Alarms: { ...Alarms, module }, Job: { kind: 'stateless', module, schedule } });
  const app = await stage.deploy({ Alarms, ...job(schedule) });
  await app.lookup('Alarms').set('a', { every: '1h', info: [1] });
  await app.send(stage.queue(), 'x', { id: 'late', at: new Date(Date.now() + 60_000) });
  const before = JSON.parse(await output('timers', '--json'));
  expect(before).toMatchObject([
    { kind: 'send', bean: null, key: 'late', destination: stage.queue() },
    { kind: 'timer', bean: 'Alarms', key: 'a', repeats: 'every 1h', info: [1] },
    { kind: 'schedule', bean: 'Job', key: 'tick', nextAt: expect.stringMatching(/-02-28T17:00:00.000Z/) },
  ]);

  const [checked, , , refused] = await Promise.all([
    output('check'),
    output('timers', 'run', 'Job', 'tick'),
    output('timers', 'cancel', 'Alarms', 'a'),
    output('timers', 'cancel', 'Job', 'tick'),
  ]);
  expect(checked).toContain(`Job.tick  0 2 29 2 *  Asia/Tokyo  ${before[2].nextAt}`);
  expect(refused).toContain('comes from the descriptor');
  await stage.untilEffects(1);
  const status = JSON.parse(await output('status', '--json'));
  expect(status.scheduled).toEqual([
    before[0],
    { ...before[2], lastRun: expect.objectContaining({ outcome: 'committed' }) },
  ]);
  expect(status.beans).toMatchObject([{ name: 'Alarms' }, { name: 'Job', waiting: 0, dead: 0 }]);
});
