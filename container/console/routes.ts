import { readdirSync, readFileSync } from 'node:fs';
import { extname, join } from 'node:path';
import { z } from 'zod';
import { contentTypeOf } from '../../beans/message';
import type { Application } from '../deployment/application';
import { applicationOf } from '../deployment/facade';
import { healthOf } from '../deployment/health';
import { draw, type Drawing } from './drawing';
import { clip, clipError, excerptOf } from './excerpt';
import { json, readJson, Refusal, type Reply, type Route } from './http';
import type { Monitor } from './monitor';
import { arrows, states, transitions } from './statechart';

type Routes = Record<string, Route>;

const PAGE = join(__dirname, 'page');
const TYPES: Record<string, string> = {
  '.html': 'text/html',
  '.css': 'text/css',
  '.mjs': 'text/javascript',
  '.svg': 'image/svg+xml',
};

function get(answer: Route['answer']): Route {
  return { method: 'GET', answer };
}

function pageRoutes(): Routes {
  const files = readdirSync(PAGE).map((file) => {
    const reply = { type: `${TYPES[extname(file)]}; charset=utf-8`, body: readFileSync(join(PAGE, file)) };
    return [file === 'index.html' ? '/' : `/${file}`, get(() => reply)] as const;
  });
  return Object.fromEntries(files);
}

/** Anyone may read these, so they name no address and quote no error. */
function probeRoutes(monitor: Monitor): Routes {
  const report = (): { ready: boolean; modules: object } => {
    const healths = monitor.containers.map((container) => [container.model.name, healthOf(container)] as const);
    return {
      ready: healths.length > 0 && healths.every(([, { ready }]) => ready),
      modules: Object.fromEntries(healths.map(([name, { status }]) => [name, status])),
    };
  };
  const open = (answer: Route['answer']): Route => ({ ...get(answer), open: true });
  return {
    // A restart cures no outage, so liveness does not depend on the broker or the database.
    '/healthz': open(() => json(report())),
    '/readyz': open(() => {
      const readiness = report();
      return json(readiness, readiness.ready ? 200 : 503);
    }),
    '/metrics': open(async () => ({ type: monitor.exposition.contentType, body: await monitor.scrape() })),
  };
}

function apiRoutes(monitor: Monitor): Routes {
  let drawing: Drawing | undefined;
  const application = (module: string): Application => {
    const container = monitor.containers.find(({ model }) => model.name === module);
    if (!container) throw new Refusal(404, `No module named ${clip(module)} is deployed here`);
    if (!container.services.availability.up) throw new Refusal(503, 'The database is down; try again when it is back');
    return applicationOf(() => container);
  };
  const action = <T extends { module: string }>(
    schema: z.ZodType<T>,
    act: (app: Application, input: T) => Promise<object | void>,
  ): Route => ({
    method: 'POST',
    async answer(request): Promise<Reply> {
      const input = await readJson(request, schema);
      const result = await act(application(input.module), input);
      monitor.module(input.module).changed();
      return json(result ?? {});
    },
  });
  const ofModule = z.strictObject({ module: z.string() });
  const ofBean = ofModule.extend({ bean: z.string() });
  const ofLetter = ofModule.extend({ key: z.string().regex(/^\w+$/) });
  const ofMessage = ofModule.extend({
    destination: z.string().trim(),
    body: z.string(),
    id: z.string().optional(),
    headers: z.record(z.string(), z.string()).optional(),
  });
  const gone = (): Refusal => new Refusal(404, 'That dead letter has been replayed or purged');

  return {
    '/api/chart': get(() => json({ ...(drawing ??= draw(states, arrows)), transitions })),
    '/api/overview': get(async () => json(await monitor.overview())),
    '/api/delivery': get((_, query) => {
      const record = monitor.history.find(Number(query.get('number')));
      if (record) return json(record);
      throw new Refusal(404, 'That delivery is no longer in the history');
    }),
    '/api/dead-letter': get(async (_, query) => {
      const { data } = ofLetter.safeParse(Object.fromEntries(query));
      const letter = data && (await application(data.module).deadLetters.show(data.key));
      if (!letter) throw gone();
      const { headers, body, reason, error } = letter;
      return json({ reason: clipError(reason), error: error && clipError(error), ...excerptOf(headers, body) });
    }),
    '/api/pause': action(ofBean, (app, { bean }) => app.pause(bean)),
    '/api/resume': action(ofBean, (app, { bean }) => app.resume(bean)),
    '/api/replay': action(ofLetter, async (app, { key }) => {
      if ((await app.deadLetters.replay(key)) === 0) throw gone();
    }),
    '/api/send': action(ofMessage, async (app, { destination, body, id, headers }) => ({
      id: await app.send(destination, body, {
        id,
        headers: { 'content-type': contentTypeOf(Buffer.from(body)), ...headers },
      }),
    })),
  };
}

export function routesOf(monitor: Monitor): Map<string, Route> {
  return new Map(Object.entries({ ...pageRoutes(), ...probeRoutes(monitor), ...apiRoutes(monitor) }));
}
