import { z } from 'zod';
import type { Container } from '../../../app/container';
import { applicationOf } from '../../../app/facade';
import type { HeldRow, Schedule, Waiting } from '../contract';
import { clip } from '../excerpt';
import { json, Refusal } from '../http';
import type { Monitor } from '../monitor';
import { gapRow } from '../watched-module';
import { action, connected, containerOf, get, LISTED, ofModule, type Routes } from './route';

const ofGap = ofModule.extend({ bean: z.string(), key: z.array(z.unknown()), from: z.number(), to: z.number() });

function heldBy({ consumers }: Container): HeldRow[] {
  return [...consumers].flatMap((consumer) =>
    consumer.buffered(LISTED).map(({ id, source, counts }) => ({
      bean: consumer.bean.name,
      messageId: id && clip(id),
      destination: clip(source),
      receivedAt: counts.receivedAt,
    })),
  );
}

/** Only the gap that the user saw is skipped, and not whichever comes first by now. */
async function skip(container: Container, { bean, key, from, to }: z.infer<typeof ofGap>): Promise<object | undefined> {
  const app = applicationOf(() => container);
  const gap = (await app.gaps(bean)).find((each) => JSON.stringify(each.key) === JSON.stringify(key));
  if (gap?.missing[0]?.from === from && gap.missing[0].to === to) return app.skipGap(bean, key);
  throw new Refusal(409, 'That gap has changed or closed since it was shown. Nothing was skipped');
}

export function waitingRoutes(monitor: Monitor): Routes {
  return {
    '/api/waiting': get(async (_, query) => {
      const container = containerOf(monitor, query.get('module') ?? '');
      const watched = monitor.module(container.model.name);
      const [counts, waiting] = await Promise.all([watched.counts.get(container), watched.waiting.get(container)]);
      const offset = Number(query.get('offset'));
      const gaps = counts?.value.gaps.filter(({ key }) => key.join(', ').includes(query.get('search') ?? '')) ?? [];
      return json({
        held: heldBy(container),
        waiting: waiting?.value ?? [],
        gaps: gaps.slice(offset, offset + LISTED).map(gapRow),
        keysWithGaps: gaps.length,
      } satisfies Waiting);
    }),
    '/api/scheduled': get(async (_, query) => {
      const container = connected(monitor, query.get('module') ?? '');
      const found = (await monitor.module(container.model.name).scheduled.get(container))?.value;
      if (!found) throw new Refusal(503, 'The database has not answered yet');
      const rows = found.slice(0, LISTED).map(({ key, nextAt, info, ...row }) => ({
        ...row,
        key: clip(key),
        nextAt: +nextAt,
        info: info === undefined ? null : clip(JSON.stringify(info)),
      }));
      return json({ rows, more: found.length > LISTED } satisfies Schedule);
    }),
    '/api/skip': action(monitor, ofGap, skip),
  };
}
