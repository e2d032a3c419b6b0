import type { ListenerModel } from '../../../descriptors/model';
import type { Container } from '../../app/container';
import { healthOf } from '../../app/health';
import { describeLoss } from '../../engine/cluster/continuity';
import type { DeliveryView } from '../../engine/delivery/observer';
import { COUNTED, LISTED } from './api/route';
import { gapRows, waitingRows } from './api/waiting';
import { Cluster } from './cluster';
import type { BeanStatus, ModuleStatus } from './contract';
import { clipError, clipId } from './excerpt';
import { Reading } from './reading';

/** Health has them all, and the page's own lists have the rest. */
const HOLD_UPS_SHOWN = 2;

/** The listeners, and the scheduled, timeout and asynchronous methods, each of which has deliveries as a listener does. */
function receiversOf({ operations, consumers }: Container): ListenerModel[] {
  return [
    ...operations.listeners,
    ...[...consumers].flatMap(({ bean, origin }) => (origin.kind === 'stored' ? bean : [])),
  ];
}

/** What the page polls, so none of it may grow with what is stored. */
async function readCounts({ operations }: Container) {
  const surveys = (await operations.orderedKeys()).map(async (keys) => ({ keys, ...(await keys.survey()) }));
  return { surveys: await Promise.all(surveys), ...(await operations.storedState(COUNTED)) };
}

/** A metric must be exact, so this does grow. */
async function readTotals({ operations }: Container) {
  const { beans, outbox } = await operations.storedState();
  const gaps = await operations.gapCounts();
  return { beans: beans.map((bean) => ({ ...bean, gaps: gaps.get(bean.name) ?? 0 })), outbox };
}

async function readLists(container: Container) {
  const { surveys } = await readCounts(container);
  const dead = await container.operations.dead.list({}, { limit: LISTED });
  return {
    gaps: await gapRows(
      surveys.flatMap(({ keys, stalled }) => stalled.map((line) => ({ keys, line }))).slice(0, LISTED),
    ),
    waiting: waitingRows(await container.operations.waiting(LISTED)),
    dead: dead.map(({ key, messageId, reason }) => ({
      key,
      messageId: clipId(messageId),
      reason: clipError(reason, 300),
    })),
  };
}

/** What the console knows of one module. It outlasts the module's container, which `--watch` replaces. */
export class WatchedModule {
  /** Why it does not run the code in its files. */
  outdated: string | undefined;
  readonly counts = new Reading(readCounts);
  readonly totals = new Reading(readTotals);
  private readonly lists = new Reading(readLists);
  private readonly cluster = new Cluster();
  private readonly sampling = new Reading(async ({ operations }) =>
    this.cluster.add(await operations.containers(), operations.clock.now()),
  );
  /** By bean, how many of this process's messages met each outcome. */
  private readonly outcomes = new Map<string, Record<string, number>>();

  count({ bean, outcome, ending, messages }: DeliveryView): void {
    const counts = this.outcomes.get(bean) ?? {};
    const kind = ending === 'copyKept' ? 'failed' : outcome!;
    counts[kind] = (counts[kind] ?? 0) + messages.length;
    this.outcomes.set(bean, counts);
  }

  changed(): void {
    for (const reading of [this.counts, this.totals, this.lists]) reading.expire();
  }

  async sample(container: Container): Promise<void> {
    await this.sampling.get(container);
  }

  async status(container: Container): Promise<ModuleStatus> {
    const [counts] = await Promise.all([this.counts.get(container), this.sample(container)]);
    const { status, broker, database, beans, outbox, stranded, holdUps } = healthOf(container);
    const problems = [
      this.outdated,
      broker.error && `Broker: ${broker.error}`,
      database.error && `Database: ${database.error}`,
      ...Object.entries(beans).map(([name, { error }]) => error && `${name}: ${error}`),
      ...outbox.blocked.map(({ destination, error }) => `Sending to ${destination}: ${error}`),
      ...[...stranded, ...holdUps.slice(0, HOLD_UPS_SHOWN)].map(({ problem, remedy }) => `${problem}. ${remedy}`),
      holdUps.length > HOLD_UPS_SHOWN && 'More keys are held up; see `mdb status`',
    ];
    const { beans: stored = [], surveys = [], dead = 0, outbox: unsent = [] } = counts?.value ?? {};
    return {
      name: container.model.name,
      status: this.outdated && status === 'up' ? 'outdated' : status,
      broker: broker.connected,
      database: database.connected,
      problems: problems.flatMap((problem) => (problem ? [clipError(problem, 1000)] : [])),
      loss: database.lostCommits && describeLoss(database.lostCommits),
      containers: this.cluster.containers(container.services.presence.id),
      beans: [...new Set(receiversOf(container).map(({ name }) => name))].map((name) => ({
        ...stored.find((each) => each.name === name),
        ...this.activityOf(container, name),
      })),
      deadLetters: dead,
      gaps: surveys.reduce((sum, { stalled }) => sum + stalled.length, 0),
      moreGaps: surveys.some(({ partial }) => partial),
      outbox: unsent,
      storedAgeMs: counts?.ageMs,
    };
  }

  async overview(container: Container): Promise<object> {
    const [status, lists] = await Promise.all([this.status(container), this.lists.get(container)]);
    return { ...status, ...(lists?.value ?? { gaps: [], waiting: [], dead: [] }) };
  }

  /** A bean's listener and its timed methods count as one. */
  private activityOf(container: Container, name: string): BeanStatus {
    const receivers = receiversOf(container).filter((bean) => bean.name === name);
    const consumers = [...container.consumers].filter(({ bean }) => receivers.includes(bean));
    const healths = consumers.map((each) => each.health());
    const { transactionType, transactionAttribute } = receivers[0]!;
    return {
      name,
      destinations: receivers
        .flatMap(({ destinations }) => destinations)
        .map((destination) => ({ name: destination, depth: this.cluster.depthOf(destination) })),
      methods: consumers.flatMap(({ origin }) => (origin.kind === 'stored' ? origin.method : [])),
      transactions: transactionType === 'Bean' ? 'BMT' : `CMT ${transactionAttribute}`,
      ...(healths.length > 0 && {
        state: healths.find(({ state }) => state !== 'running')?.state ?? 'running',
        paused: healths.some(({ paused }) => paused),
        inFlight: healths.reduce((sum, { inFlight }) => sum + inFlight, 0),
      }),
      outcomes: this.outcomes.get(name) ?? {},
      pace: this.cluster.paceOf(name),
    };
  }
}
