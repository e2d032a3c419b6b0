import type { ListenerModel } from '../../../descriptors/model';
import type { Container } from '../../app/container';
import { healthOf } from '../../app/health';
import type { DeliveryView } from '../../engine/delivery/observer';
import type { Gap } from '../../store/records';
import { LISTED } from './api/route';
import type { BeanStatus, GapRow, ModuleStatus } from './contract';
import { clip, clipError } from './excerpt';
import { Rates } from './rates';
import { Reading } from './reading';

export function gapRow({ bean, key, missing, dead }: Gap): GapRow {
  return {
    bean,
    key: clip(key.join(', ')),
    values: key,
    missing: missing.slice(0, LISTED),
    dead: dead.slice(0, LISTED),
    ranges: missing.length,
  };
}

function brief<Row extends { messageId: string | null; reason: string | null }>(row: Row): Row {
  return { ...row, messageId: row.messageId && clip(row.messageId), reason: row.reason && clipError(row.reason, 300) };
}

/** The listeners, and the scheduled, timeout and asynchronous methods, each of which has deliveries as a listener does. */
function receiversOf({ operations, consumers }: Container): ListenerModel[] {
  return [
    ...operations.listeners,
    ...[...consumers].flatMap(({ bean, origin }) => (origin.kind === 'stored' ? bean : [])),
  ];
}

async function readCounts({ operations }: Container) {
  const { beans, outbox } = await operations.storedState();
  const gaps = await operations.gaps();
  const gapsOf = (name: string): number =>
    gaps.reduce((sum, { bean, missing }) => sum + (bean === name ? missing.length : 0), 0);
  return {
    beans: beans.map((bean) => ({ ...bean, gaps: gapsOf(bean.name) })),
    outbox,
    gaps,
    dead: await operations.dead.count({}),
  };
}

async function readWaiting({ operations }: Container) {
  return (await operations.waiting(LISTED)).map((row) => ({ ...brief(row), key: row.key && clip(row.key.join(', ')) }));
}

async function readDead({ operations }: Container) {
  return (await operations.dead.list({}, { limit: LISTED })).map(({ error, ...letter }) => brief(letter));
}

/** What the console knows of one module. It outlasts the module's container, which `--watch` replaces. */
export class WatchedModule {
  readonly counts = new Reading(readCounts);
  readonly waiting = new Reading(readWaiting);
  /** One more than is listed, to show whether there are more. */
  readonly scheduled = new Reading(({ operations }) => operations.scheduled.list(LISTED + 1));
  private readonly dead = new Reading(readDead);
  private readonly rates = new Map<string, Rates>();

  count({ bean, outcome, ending, messages }: DeliveryView): void {
    if (!this.rates.has(bean)) this.rates.set(bean, new Rates());
    const rates = this.rates.get(bean)!;
    rates.add(outcome!, messages.length, performance.now());
    if (ending === 'copyKept') rates.failures++;
  }

  changed(): void {
    for (const reading of [this.counts, this.waiting, this.scheduled, this.dead]) reading.expire();
  }

  async status(container: Container): Promise<ModuleStatus> {
    const counts = await this.counts.get(container);
    const { status, broker, database, beans, outbox, stranded } = healthOf(container);
    const problems = [
      broker.error && `Broker: ${broker.error}`,
      database.error && `Database: ${database.error}`,
      ...Object.entries(beans).map(([name, { error }]) => error && `${name}: ${error}`),
      ...outbox.blocked.map(({ destination, error }) => `Sending to ${destination}: ${error}`),
      ...stranded.map(({ problem, remedy }) => `${problem}. ${remedy}`),
    ];
    return {
      name: container.model.name,
      status,
      broker: broker.connected,
      database: database.connected,
      problems: problems.flatMap((problem) => (problem ? [clipError(problem, 500)] : [])),
      beans: [...new Set(receiversOf(container).map(({ name }) => name))].map((name) => ({
        ...counts?.value.beans.find((stored) => stored.name === name),
        ...this.activityOf(container, name),
      })),
      deadLetters: counts?.value.dead ?? 0,
      outbox: counts?.value.outbox ?? [],
      storedAgeMs: counts?.ageMs,
    };
  }

  async overview(container: Container): Promise<object> {
    const [status, counts, waiting, dead] = await Promise.all([
      this.status(container),
      this.counts.get(container),
      this.waiting.get(container),
      this.dead.get(container),
    ]);
    const gaps = counts?.value.gaps.slice(0, LISTED).map(gapRow) ?? [];
    return { ...status, gaps, waiting: waiting?.value ?? [], dead: dead?.value ?? [] };
  }

  /** A bean's listener and its timed methods count as one. */
  private activityOf(container: Container, name: string): BeanStatus {
    const receivers = receiversOf(container).filter((bean) => bean.name === name);
    const consumers = [...container.consumers].filter(({ bean }) => receivers.includes(bean));
    const healths = consumers.map((each) => each.health());
    const { transactionType, transactionAttribute } = receivers[0]!;
    const rates = this.rates.get(name) ?? new Rates();
    return {
      name,
      destinations: receivers.flatMap(({ destinations }) => destinations),
      methods: consumers.flatMap(({ origin }) => (origin.kind === 'stored' ? origin.method : [])),
      transactions: transactionType === 'Bean' ? 'BMT' : `CMT ${transactionAttribute}`,
      ...(healths.length > 0 && {
        state: healths.find(({ state }) => state !== 'running')?.state ?? 'running',
        paused: healths.some(({ paused }) => paused),
        inFlight: healths.reduce((sum, { inFlight }) => sum + inFlight, 0),
        buffered: healths.reduce((sum, { buffered }) => sum + buffered, 0),
      }),
      outcomes: rates.outcomes,
      failures: rates.failures,
      perSecond: rates.perSecond(performance.now()),
    };
  }
}
