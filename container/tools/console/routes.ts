import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { healthOf } from '../../app/health';
import { activityRoutes } from './api/activity';
import { deadLetterRoutes } from './api/dead-letters';
import { historyRoutes } from './api/history';
import { get, type Routes } from './api/route';
import { scheduledRoutes } from './api/scheduled';
import { waitingRoutes } from './api/waiting';
import { json, type Route } from './http';
import type { Monitor } from './monitor';

const FILES = {
  'index.html': 'text/html',
  'console.css': 'text/css',
  'main.mjs': 'text/javascript',
  'icon.svg': 'image/svg+xml',
};

function pageRoutes(): Routes {
  const routes = Object.entries(FILES).map(([file, type]) => [
    file === 'index.html' ? '/' : `/${file}`,
    get(async () => ({ type: `${type}; charset=utf-8`, body: await readFile(join(__dirname, 'page/public', file)) })),
  ]);
  return Object.fromEntries(routes) as Routes;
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

export function routesOf(monitor: Monitor): Map<string, Route> {
  const groups = [
    pageRoutes,
    probeRoutes,
    activityRoutes,
    deadLetterRoutes,
    waitingRoutes,
    scheduledRoutes,
    historyRoutes,
  ];
  return new Map(groups.flatMap((group) => Object.entries(group(monitor))));
}
