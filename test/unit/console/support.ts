import { request } from 'node:http';
import { openConsole } from '../../../container/tools/console/server';
import { prepare } from '../../../container/app/blueprint';
import { Container } from '../../../container/app/container';
import { applicationOf } from '../../../container/app/facade';
import { ScopedLog } from '../../../container/util/logging';
import { stage } from '../../support/stage';

/** Unlike fetch, it lets a test set any header, as a browser or a proxy would. */
export function http(url, { method = 'GET', headers = {}, body = undefined } = {}) {
  return new Promise<{ status; headers; text }>((resolve, reject) => {
    request(url, { method, headers, agent: false }, (response) => {
      const { statusCode: status, headers } = response;
      response.toArray().then((chunks) => resolve({ status, headers, text: Buffer.concat(chunks).toString() }), reject);
    })
      .on('error', reject)
      .end(body);
  });
}

/** A console on the test's stage, with no module deployed yet. */
export async function startConsole(token?) {
  const containers = [];
  const admin = await openConsole({ host: '127.0.0.1', port: 0, token }, () => containers, new ScopedLog(stage.logger));
  stage.defer(() => admin.close());
  const get = (path, headers = {}) => http(admin.url + path, { headers });
  const read = async (route) => JSON.parse((await get(`api/${route}`)).text);
  return {
    url: admin.url,
    containers,
    get,
    read,
    post: (route, input, headers = {}) =>
      http(`${admin.url}api/${route}`, {
        method: 'POST',
        headers: { 'content-type': 'application/json', ...headers },
        body: JSON.stringify({ module: stage.name, ...input }),
      }),

    /** Deploys one bean, `Orders`, on the stage's queue, and any `others`. */
    async deploy(bean, module = {}, others = {}) {
      const { name, broker, datasource, logger } = stage;
      const beans = {
        Orders: { destination: stage.queue(), redelivery: { delay: 10, maxDeliveries: 2 }, ...bean },
        ...others,
      };
      const blueprint = await prepare({ name, broker, datasource, beans, ...module }, {});
      const container = await Container.start(blueprint, { logger, observers: admin.observers(blueprint.model.name) });
      stage.defer(() => container.stop());
      containers.push(container);
      return applicationOf(() => container);
    },

    /** The samples of a scrape by name and labels, with the stage's module left out. */
    async scrape() {
      const lines = (await get('metrics')).text.split('\n').filter((line) => /^\w/.test(line));
      const own = new RegExp(`module="${stage.name}",?`);
      const samples = lines.map((line) =>
        /^(.*) (\S+)$/.exec(line.replace(own, '').replace(',}', '}').replace('{}', '')),
      );
      return Object.fromEntries(samples.map(([, series, value]) => [series, Number(value)]));
    },

    /** Oldest first. */
    async history() {
      const { deliveries } = await read('overview');
      return Promise.all(deliveries.reverse().map(({ number }) => read(`delivery?number=${number}`)));
    },
  };
}

/** Makes every attempt to reach the database end as `fault` does, until the returned spy is restored. */
export function breakDatabase(container, fault) {
  const spy = jest.spyOn(container.runtime.datasource.database, 'connect').mockImplementation(fault);
  stage.defer(() => spy.mockRestore());
  return spy;
}
