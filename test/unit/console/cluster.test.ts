import { Cluster } from '../../../container/tools/console/cluster';

const container = (id, at, finished, lagMs = 0, startedAt = -1) => ({
  id,
  startedAt,
  heardAt: at,
  report: { beans: { Orders: { state: 'running', finished, lagMs } }, queues: {} },
});

test('rates add up and the greatest lag counts, over an hour and no more', () => {
  const cluster = new Cluster();
  const [behindFrom, end] = [5_400_000, 7_200_000];
  for (let at = 0; at <= end; at += 5000) {
    const lagMs = at < behindFrom ? 0 : 6000 + at - behindFrom;
    cluster.add([container('a', at, 9000 + at / 1000), container('b', at, at / 500, lagMs)], at);
  }
  const { rates, lags, ...pace } = cluster.paceOf('Orders');
  expect(pace).toEqual({ perSecond: 3, lagMs: 1_806_000, behindSince: behindFrom, spanMs: 3_600_000 });
  expect([new Set(rates), lags[0], lags.at(-1)]).toEqual([new Set([3]), 0, 1_806_000]);
});

test('a silent container has no say in the lag, and one that has gone is remembered for an hour', () => {
  const cluster = new Cluster();
  const states = () => cluster.containers('a').map(({ state }) => state);
  cluster.add([container('a', 9000, 0), container('b', 1000, 0, 60_000)], 9000);
  expect([states(), cluster.paceOf('Orders').lagMs]).toEqual([['running', 'silent'], 0]);
  cluster.add([container('a', 10_000, 0, null)], 10_000);
  expect([states(), cluster.paceOf('Orders').lagMs]).toEqual([['running', 'gone'], null]);
  cluster.add([container('a', 3_700_000, 0)], 3_700_000);
  expect(states()).toEqual(['running']);
});
