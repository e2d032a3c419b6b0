import { z } from 'zod';
import type { Container } from '../../../app/container';
import type { Page } from '../contract';
import { clip } from '../excerpt';
import { json, readJson, Refusal, type Route } from '../http';
import type { Monitor } from '../monitor';

export type Routes = Record<string, Route>;

/** How many rows of a list the page is given. */
export const LISTED = 50;

/** A count that the page polls stops here, and so does paging. */
export const COUNTED = 10_000;

export const ofModule = z.strictObject({ module: z.string() });

export const ofPage = ofModule.extend({ search: z.string().optional(), offset: z.int().min(0).max(COUNTED) });

/** `found` starts at the beginning, and has one row more than the page if there are more. */
export function pageOf<Row>(found: Row[], offset: number): Page<Row> {
  return { rows: found.slice(offset, offset + LISTED), more: found.length > offset + LISTED };
}

export function get(answer: Route['answer']): Route {
  return { method: 'GET', answer };
}

export function containerOf(monitor: Monitor, module: string): Container {
  const container = monitor.containers.find(({ model }) => model.name === module);
  if (container) return container;
  throw new Refusal(404, `No module named ${clip(module)} is deployed here`);
}

/** The module's container, for a request that needs its database. */
export function connected(monitor: Monitor, module: string): Container {
  const container = containerOf(monitor, module);
  if (container.stopped) throw new Refusal(503, 'The container is stopping');
  if (!container.services.availability.up) throw new Refusal(503, 'The database is down; try again when it is back');
  return container;
}

type Handler<Input> = (container: Container, input: Input) => Promise<object | void>;

/** A POST that only reads: what it asks may be too long for an address. */
export function question<T extends { module: string }>(monitor: Monitor, schema: z.ZodType<T>, ask: Handler<T>): Route {
  return {
    method: 'POST',
    async answer(request) {
      const input = await readJson(request, schema);
      return json((await ask(connected(monitor, input.module), input)) ?? {});
    },
  };
}

/** A POST that changes something, which the next reading must show. */
export function action<T extends { module: string }>(monitor: Monitor, schema: z.ZodType<T>, act: Handler<T>): Route {
  return question(monitor, schema, (container, input) =>
    act(container, input).finally(() => monitor.module(input.module).changed()),
  );
}
