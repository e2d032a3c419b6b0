import { once } from 'node:events';
import { createServer, type AddressInfo } from 'node:net';
import { effect, stage } from '../../support/stage';
import { until } from '../../support/until';
import { button, deployWatched, goTo, sendEach, shown, startShop, visit } from './page';

async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  await once(server.close(), 'close');
  return String(port);
}

test('a slow bean shows how far behind it is and since when, and a killed container shows as gone', async () => {
  const env = { SHOP_BROKER_PORT: await freePort() };
  const host = await startShop({ env });
  const watcher = await startShop({ env, directory: host.directory });
  const victim = await startShop({ env, directory: host.directory });
  await visit(`${watcher.url}#/containers`);
  await shown('header nav', '3 running');
  await shown('#pace tr', /Shipping.*keeping up.*0 in the queue/);

  for (let sent = 0; sent < 600; sent += 50)
    await Promise.all(Array.from({ length: 50 }, () => host.send('/queue/shipping', { takesMs: 1500 })));
  await shown('#pace tr', /Shipping.*[1-9][\d.]*\/s.*s behind since \d+ \w+.*\d{3} in the queue/);
  victim.child.kill('SIGKILL');
  await shown('#containers tr', `${victim.child.pid}gone`);
  await shown('#containers tr', `${watcher.child.pid} (this one)running`);
  await shown('header nav', /2 running.*behind/);
});

test('a resume reaches a bean that has paused itself in another container, and no depth is made up', async () => {
  let down = true;
  const Orders = {
    module: (message, ctx) => (down ? Promise.reject(new Error('Gateway down')) : effect(ctx, message).then(() => {})),
    pauseAfter: { failures: 1, probeEvery: '1h' },
    redelivery: { delay: '1h' },
  };
  const others = [await stage.deploy({ Orders }), await stage.deploy({ Orders })];
  const states = () => others.map((app) => app.health().beans.Orders.state);
  await until(async () => (await others[0].send(stage.queue(), 'a')) && states().join() === 'probing,probing');
  down = false;
  const { app, open } = await deployWatched(Orders);
  await open();
  await shown('.bean', 'probing in 2 others');
  await goTo('Containers');
  await shown('#pace tr', /Orders.*The broker does not tell/);
  await button('Resume Orders').click();
  await until(() => states().join() === 'running,running');

  await button('Pause Orders').click();
  await until(() => states().join() === 'paused,paused');
  await sendEach(app, { late: 'late' });
  await shown('#pace tr', /Orders.*paused/);
  expect(await stage.effects()).not.toContain('late');
});
