import { admit } from '../../../container/tools/console/access';
import { MAX_REQUEST_BYTES } from '../../../container/tools/console/http';
import { stage } from '../../support/stage';
import { http, startConsole } from './support';

const bean = { module() {} };
const pause = { bean: 'Orders' };

describe('another site in the same browser', () => {
  test.each([
    ['names itself as the origin', { origin: 'https://other.example' }],
    ['is on another port of this host', { origin: 'http://127.0.0.1:1' }],
    ['is sandboxed', { origin: 'null' }],
    ['is marked as cross-site by the browser', { 'sec-fetch-site': 'cross-site' }],
    ['is marked as same-site', { 'sec-fetch-site': 'same-site' }],
    ['has a name that resolves to loopback', { host: 'other.example', origin: 'http://other.example' }],
    ['has a name that starts like a loopback address', { host: '127.0.0.1.other.example' }],
  ])('can neither read nor act when it %s', async (_, headers) => {
    const admin = await startConsole();
    const app = await admin.deploy(bean);
    for (const path of ['', 'api/overview', 'metrics']) expect((await admin.get(path, headers)).status).toBe(403);
    expect((await admin.post('pause', pause, headers)).status).toBe(403);
    expect(app.health().beans.Orders.paused).toBe(false);
  });

  test('may link to the page, which cannot be framed or load anything from elsewhere', async () => {
    const admin = await startConsole();
    const { status, headers } = await admin.get('', { 'sec-fetch-site': 'cross-site', 'sec-fetch-dest': 'document' });
    expect([status, headers['x-frame-options']]).toEqual([200, 'DENY']);
    expect(headers['content-security-policy']).toMatch(/default-src 'none'.*frame-ancestors 'none'/);
  });

  test('cannot act through a form or a link', async () => {
    const admin = await startConsole();
    const app = await admin.deploy(bean);
    expect((await admin.post('pause', pause, { 'content-type': 'text/plain' })).status).toBe(415);
    expect((await admin.get(`api/pause?module=${stage.name}&bean=Orders`)).status).toBe(405);
    expect(app.health().beans.Orders.paused).toBe(false);
  });
});

test.each(['localhost:9000', 'LOCALHOST', '[::1]:9000'])('the console answers through a tunnel at %s', async (host) => {
  const admin = await startConsole();
  expect((await admin.get('api/overview', { host, origin: `http://${host.toLowerCase()}` })).status).toBe(200);
});

describe('with a token', () => {
  const basic = (pair) => `Basic ${Buffer.from(pair).toString('base64')}`;

  test('everything but the probes and metrics asks for it', async () => {
    const admin = await startConsole('s3:cret');
    await admin.deploy(bean);
    for (const path of ['healthz', 'readyz', 'metrics']) expect((await admin.get(path)).status).toBe(200);
    for (const path of ['', 'main.mjs', 'api/overview', 'api/chart', 'unknown']) {
      expect(await admin.get(path)).toMatchObject({
        status: 401,
        headers: { 'www-authenticate': expect.stringMatching(/^Basic/) },
      });
    }
    for (const authorization of ['', 'Bearer s3', 's3:cret', basic('s3:cret'), basic('me:')]) {
      expect((await admin.post('pause', pause, { authorization })).status).toBe(401);
    }
    for (const authorization of ['Bearer s3:cret', basic('me:s3:cret')]) {
      expect((await admin.post('pause', pause, { authorization })).status).toBe(200);
    }
  });

  test('beyond loopback any host name will do, but another origin still will not', () => {
    const policy = { local: false, token: 'secret' };
    const request = (headers) => ({ method: 'GET', url: '/', headers: { host: 'shop.example', ...headers } });
    const authorization = 'Bearer secret';
    expect(() => admit(request({}), true, policy)).not.toThrow();
    expect(() => admit(request({}), false, policy)).toThrow(/token/);
    expect(() => admit(request({ authorization, origin: 'https://shop.example' }), false, policy)).not.toThrow();
    expect(() => admit(request({ authorization, origin: 'https://other.example' }), false, policy)).toThrow(
      /other sites/,
    );
  });
});

test('bad requests are refused with their cause', async () => {
  const admin = await startConsole();
  await admin.deploy(bean);
  const raw = { method: 'POST', headers: { 'content-type': 'application/json' }, body: '{' };
  const large = { destination: stage.queue(), body: 'x'.repeat(MAX_REQUEST_BYTES) };
  const refusals: [Promise<{ status; text }>, number, RegExp][] = [
    [admin.post('send', large, { connection: 'keep-alive' }), 413, /mdb send --file/],
    [admin.post('dead-letters/list', { offset: 0, keys: Array(400_000).fill(1) }), 413, /2000 values/],
    [admin.post('dead-letters/list', { offset: 0, keys: Array(1000).fill(1) }), 400, /^.{1,1000}$/s],
    [http(`${admin.url}api/send`, raw), 400, /not JSON/],
    [admin.post('send', { destination: 'orders', body: '' }), 400, /not a destination/],
    [admin.post('replay', {}), 400, /key/],
    [admin.post('replay', { key: 'absent' }), 404, /replayed or purged/],
    [admin.post('pause', { bean: 'Odrers' }), 404, /it has: Orders/],
    [admin.post('pause', { ...pause, module: 'other' }), 404, /No module named other/],
    [admin.get('api/delivery?number=7'), 404, /no longer in the history/],
    [admin.get('api/dead-letter'), 404, /replayed or purged/],
    [admin.get('server.js'), 404, /no such page/],
  ];
  for (const [reply, status, cause] of refusals) {
    expect(await reply).toMatchObject({ status, text: expect.stringMatching(cause) });
  }
});
