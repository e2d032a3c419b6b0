import { z } from 'zod';
import type { Scheduled } from '../../../app/administration/scheduled';
import type { Page, ScheduledRow } from '../contract';
import { clip, clipError, clipId } from '../excerpt';
import { Refusal } from '../http';
import type { Monitor } from '../monitor';
import { action, LISTED, ofModule, ofPage, pageOf, question, type Routes } from './route';

const ofTimer = ofModule.extend({ bean: z.string(), key: z.string(), stateKey: z.array(z.string()).optional() });

function rowOf({ key, nextAt, info, lastRun, ...row }: Scheduled): ScheduledRow {
  return {
    ...row,
    key: clipId(key),
    nextAt: +nextAt,
    info: info === undefined ? null : clip(JSON.stringify(info)),
    lastRun: lastRun && { ...lastRun, at: +lastRun.at, reason: lastRun.reason && clipError(lastRun.reason, 300) },
  };
}

export function scheduledRoutes(monitor: Monitor): Routes {
  const change = (verb: 'run' | 'cancel') =>
    action(monitor, ofTimer, async (container, { bean, key, stateKey }) => {
      const { operations } = container;
      await operations.scheduled[verb](operations.bean(bean), key, stateKey);
      container.wake();
    });
  return {
    '/api/schedules': question(monitor, ofModule, async ({ operations }) =>
      (await operations.scheduled.schedules()).map(rowOf),
    ),
    '/api/timers': question(
      monitor,
      ofPage,
      async ({ operations }, { search, offset }): Promise<Page<ScheduledRow>> => {
        const { rows, more } = pageOf(await operations.scheduled.timersAndSends(offset + LISTED + 1, search), offset);
        return { rows: rows.map(rowOf), more };
      },
    ),
    '/api/timers/run': change('run'),
    '/api/timers/cancel': change('cancel'),
    '/api/sends/cancel': action(
      monitor,
      ofModule.extend({ sendKey: z.string().regex(/^send-\d{1,15}$/) }),
      async ({ operations }, { sendKey }) => {
        if ((await operations.store.outbox.discard([{ key: sendKey }])) === 0)
          throw new Refusal(404, 'That message has already left, or been cancelled');
      },
    ),
  };
}
