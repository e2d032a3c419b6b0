import type {
  Changed,
  Chart,
  Conversation,
  DeadDetail,
  DeadPage,
  DeadSelection,
  DeliveryRecord,
  Fate,
  GapPage,
  Page,
  ScheduledRow,
  Sent,
  Status,
  WaitingRow,
} from '../../contract';

// For each route, what it is given and what it answers.

interface Reads {
  status: [object, Status];
  chart: [{ guards: boolean }, Chart];
  deliveries: [{ after: number; outcome: string }, DeliveryRecord[]];
  'dead-letter': [{ module: string; key: string }, DeadDetail];
  followed: [{ ticket: number }, DeliveryRecord | null];
  history: [{ id: string; offset?: number }, Conversation];
}

export interface PageQuery {
  module: string;
  search: string | undefined;
  offset: number;
}

type TimerChoice = { module: string; bean: string } & Pick<ScheduledRow, 'key' | 'stateKey'>;

interface Posts {
  gaps: [PageQuery, GapPage];
  waiting: [PageQuery, Page<WaitingRow>];
  schedules: [{ module: string }, ScheduledRow[]];
  timers: [PageQuery, Page<ScheduledRow>];
  'timers/run': [TimerChoice, object];
  'timers/cancel': [TimerChoice, object];
  'sends/cancel': [{ module: string; sendKey: string }, object];
  replay: [{ module: string; key: string; body?: string; headers?: Record<string, string | null> }, Changed];
  'acknowledge-loss': [{ module: string }, object];
  pause: [{ module: string; bean: string }, object];
  resume: [{ module: string; bean: string }, object];
  send: [{ module: string; destination: string; body: string; id?: string; headers: Record<string, string> }, Sent];
  skip: [{ module: string; bean: string; key: unknown[]; from: number; to: number }, object];
  'dead-letters/list': [DeadSelection & { offset: number }, DeadPage];
  'dead-letters/replay': [DeadSelection & { count: number }, Changed];
  'dead-letters/discard': [DeadSelection & { count: number }, Changed];
  'dead-letters/fates': [{ module: string; keys: string[] }, Fate[]];
}

/** How many rows the server gives of a list. */
export const PAGE_SIZE = 50;

/** Where the server stops counting, and paging. */
export const COUNTED = 10_000;

export function urlOf(route: string, query: object = {}): string {
  // Not relative to the document, whose URL may hold a password, which fetch refuses.
  const url = new URL(`api/${route}`, location.origin + location.pathname);
  for (const [name, value] of Object.entries(query)) if (value !== undefined) url.searchParams.set(name, String(value));
  return url.href;
}

async function request<T>(url: string, init: RequestInit, timeoutMs: number): Promise<T> {
  const response = await fetch(url, { ...init, signal: AbortSignal.timeout(timeoutMs) });
  const result: unknown = await response.json();
  if (!response.ok) throw new Error((result as { error: string }).error);
  return result as T;
}

export function read<R extends keyof Reads>(route: R, query: Reads[R][0], timeoutMs = 30_000): Promise<Reads[R][1]> {
  return request(urlOf(route, query), {}, timeoutMs);
}

export function post<R extends keyof Posts>(route: R, input: Posts[R][0]): Promise<Posts[R][1]> {
  const headers = { 'content-type': 'application/json' };
  return request(urlOf(route), { method: 'POST', headers, body: JSON.stringify(input) }, 120_000);
}
