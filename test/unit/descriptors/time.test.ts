import { cronTimes } from '../../../descriptors/cron';
import { inspectDescriptor } from '../../../descriptors';

function problemsOf(bean) {
  const { problems } = inspectDescriptor({ name: 'm', beans: { A: { module: { run() {} }, ...bean } } });
  return problems.map(({ severity, cause }) => `${severity}: ${cause}`);
}

const stateless = (keys) => ({ kind: 'stateless', ...keys });
const scheduled = (run) => stateless({ schedule: { run } });

test.each([
  [scheduled('61 * * * *'), 'Invalid value for minute'],
  [scheduled('* * * *'), 'does not have five or six fields'],
  [scheduled('0 0 12 * * ? 2030'), 'does not have five or six fields'],
  [scheduled('2030-01-01T00:00:00'), 'does not have five or six fields'],
  [scheduled('@reboot'), 'is not valid'],
  [scheduled('0 0 31 4 *'), 'never comes round'],
  [scheduled(['@daily', { cron: '@daily', zone: 'Berlin' }]), '"Berlin" is not a time zone'],
  ...['BST', 'ist', 'EST', 'PDT'].map((zone) => [scheduled({ cron: '@daily', zone }), 'is an abbreviation']),
  [scheduled({ zone: 'UTC' }), 'has no cron'],
  [scheduled({ every: '45s', cron: '@daily' }), 'has both every and cron'],
  [scheduled({ every: '45s', zone: 'Japan' }), 'has both every and zone'],
  [scheduled({ cron: '@daily', missed: 'never' }), 'missed'],
  [scheduled([]), 'an empty list'],
  [{ ...scheduled('@daily'), transactionAttribute: 'Mandatory' }, 'run is Mandatory'],
  [stateless({ lock: 'write' }), 'lock is for singletons'],
  [stateless({ rateLimit: { max: 1 } }), 'holds for its asynchronous methods'],
  [{ destination: '/queue/a', asynchronous: ['run'] }, 'is for session beans'],
  [{ destination: '/queue/a', rateLimit: { per: '1s' } }, 'rateLimit has no max'],
  [{ destination: '/queue/a', rateLimit: { max: 5 }, batch: {} }, 'could never start'],
])('%j is refused', (bean, cause) => {
  expect(problemsOf(bean)).toEqual([expect.stringMatching(new RegExp(`^error: .*${cause}`))]);
});

test.each(['UTC', 'GMT', 'CET', 'Japan', 'Etc/GMT+5'])('%s names one zone', (zone) => {
  expect(problemsOf(scheduled({ cron: '@daily', zone }))).toEqual([]);
});

test('a schedule may be typed with stray spaces and in any letter case', () => {
  expect(problemsOf(scheduled({ cron: ' 0  2\t* jan Mon-Fri ', zone: 'europe/berlin', missed: 'SKIP' }))).toEqual([]);
});

test.each([
  'Europe/Dublin',
  'America/Havana',
  'America/Nuuk',
  'Australia/Lord_Howe',
  'Antarctica/Troll',
  'Africa/Cairo',
])('a daily job in %s runs 365 times in a year, at whatever hour', (zone) => {
  for (const hour of [0, 1, 2, 23]) {
    const next = cronTimes(`15 ${hour} * * *`, zone);
    const first = next(Date.UTC(2030, 0, 10));
    let last = first;
    for (let day = 0; day < 365; day++) last = next(last);
    expect([hour, last - first]).toEqual([hour, 365 * 86_400_000]);
  }
});
