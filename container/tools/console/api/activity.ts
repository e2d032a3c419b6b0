import { randomUUID } from 'node:crypto';
import { z } from 'zod';
import { contentTypeOf } from '../../../../beans/message';
import { nearest } from '../../../../descriptors/suggest';
import type { Container } from '../../../app/container';
import { applicationOf } from '../../../app/facade';
import { healthOf } from '../../../app/health';
import type { Chart, Sent } from '../contract';
import { draw } from '../drawing';
import { json, JSON_TYPE, Refusal } from '../http';
import type { Monitor } from '../monitor';
import { arrows, states, transitions } from '../statechart';
import { action, get, ofModule, type Routes } from './route';

const ofBean = ofModule.extend({ bean: z.string() });
const ofMessage = ofModule.extend({
  destination: z.string().trim(),
  body: z.string(),
  id: z.string().optional(),
  headers: z.record(z.string(), z.string()).optional(),
});

/** Why a message for `destination` may bring no delivery in this process. */
function hintFor(destination: string, containers: readonly Container[]): string | undefined {
  const beans = containers.flatMap((container) => {
    const running = healthOf(container).beans;
    return container.operations.listeners.flatMap((bean) =>
      running[bean.name] ? { ...bean, paused: running[bean.name]!.paused } : [],
    );
  });
  const readers = beans.filter(({ destinations }) => destinations.includes(destination));
  if (readers.some(({ paused }) => !paused)) return undefined;
  if (readers.length > 0) return `${readers[0]!.name} is paused, so the message waits.`;

  const known = beans.flatMap(({ destinations }) => destinations);
  // Each broker has wildcards of its own.
  const wildcard = known.find((each) => /[*>#]/.test(each) && destination.startsWith(each.split(/.?[*>#]/)[0]!));
  if (wildcard) return `No bean here reads ${destination}, unless ${wildcard} matches it.`;
  const meant = nearest(destination, known);
  const fate = destination.startsWith('/topic/')
    ? 'only subscribers elsewhere get it'
    : 'it waits for another consumer';
  return `No bean here reads ${destination}, so ${fate}.${meant ? ` Did you mean ${meant}?` : ''}`;
}

export function activityRoutes(monitor: Monitor): Routes {
  const charts = new Map<boolean, Chart>();
  return {
    '/api/chart': get((_, query) => {
      const guards = query.get('guards') !== 'false';
      if (!charts.has(guards)) charts.set(guards, { ...draw(states, arrows, guards), transitions });
      return json(charts.get(guards));
    }),
    '/api/status': get(async () => json(await monitor.status())),
    '/api/overview': get(async () => json(await monitor.overview())),
    '/api/deliveries': get((_, query) => ({
      type: JSON_TYPE,
      body: monitor.recent.latest(Number(query.get('after')), query.get('outcome') || undefined),
    })),
    '/api/delivery': get((_, query) => {
      const record = monitor.recent.find(Number(query.get('number')));
      if (record) return json(record);
      throw new Refusal(404, 'That delivery is no longer in the history');
    }),
    '/api/followed': get((_, query) => json(monitor.recent.followed(Number(query.get('ticket'))) ?? null)),
    '/api/pause': action(monitor, ofBean, (container, { bean }) => applicationOf(() => container).pause(bean)),
    '/api/resume': action(monitor, ofBean, (container, { bean }) => applicationOf(() => container).resume(bean)),
    '/api/acknowledge-loss': action(monitor, ofModule, (container) =>
      applicationOf(() => container).acknowledgeLostCommits(),
    ),
    '/api/send': action(
      monitor,
      ofMessage,
      async (container, { destination, body, id = randomUUID(), headers }): Promise<Sent> => {
        const resolved = container.runtime.composer.resolve(destination);
        const ticket = monitor.recent.follow(id, resolved);
        const options = { id, headers: { 'content-type': contentTypeOf(Buffer.from(body)), ...headers } };
        return {
          id: await applicationOf(() => container).send(destination, body, options),
          hint: hintFor(resolved, monitor.containers),
          ticket,
        };
      },
    ),
  };
}
