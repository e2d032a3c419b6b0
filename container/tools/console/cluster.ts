import { BEHIND_MS } from '../../app/report';
import type { ContainerRecord } from '../../store/records';
import type { ContainerRow, Pace } from './contract';

const KEPT_MS = 3_600_000;
const LEAST_SPAN_MS = 60_000;
const POINTS = 60;
/** The rate that is given as the present one is the mean over this long. */
const RECENT_MS = 10_000;
/** A container beats every second, so after this its report no longer tells how things stand. */
const SILENT_MS = 5000;
const MAX_GONE = 20;

interface Sample {
  at: number;
  /** Since the sample before. */
  ms: number;
  beans: Map<string, { finished: number; lagMs: number | null }>;
}

function rateOf(samples: Sample[], bean: string): number {
  const ms = samples.reduce((sum, sample) => sum + sample.ms, 0);
  return ms && (samples.reduce((sum, { beans }) => sum + (beans.get(bean)?.finished ?? 0), 0) * 1000) / ms;
}

/** One container may be idle only because another has the messages, so the greatest counts. */
function greatest(lags: (number | null)[]): number | null {
  const most = Math.max(0, ...lags.map((lag) => lag ?? 0));
  return most === 0 && lags.includes(null) ? null : most;
}

/** A module's containers and the pace of their beans over the last hour, from what each reports with its heartbeat. */
export class Cluster {
  private running: ContainerRecord[] = [];
  private gone: ContainerRecord[] = [];
  private readonly samples: Sample[] = [];
  private readonly behindSince = new Map<string, number>();

  add(running: ContainerRecord[], at: number): void {
    const { samples } = this;
    const before = new Map([...this.gone, ...this.running].map((container) => [container.id, container]));
    const last = samples.at(-1)?.at;
    const beans: Sample['beans'] = new Map();
    for (const { id, startedAt, heardAt, report } of running) {
      for (const [name, { finished, lagMs }] of Object.entries(report?.beans ?? {})) {
        // What a container did before the first sample has no time.
        const earlier = before.get(id)?.report?.beans[name]?.finished ?? (startedAt > (last ?? at) ? 0 : finished);
        const sum = beans.get(name) ?? { finished: 0, lagMs: 0 };
        const lags = heardAt > at - SILENT_MS ? [sum.lagMs, lagMs] : [sum.lagMs];
        beans.set(name, { finished: sum.finished + finished - earlier, lagMs: greatest(lags) });
      }
      before.delete(id);
    }
    for (const [name, { lagMs }] of beans) {
      if ((lagMs ?? 0) <= BEHIND_MS) this.behindSince.delete(name);
      else if (!this.behindSince.has(name)) this.behindSince.set(name, at);
    }
    samples.push({ at, ms: at - (last ?? at), beans });
    while (samples[0]!.at < at - KEPT_MS) samples.shift();
    this.gone = [...before.values()].filter(({ heardAt }) => heardAt > at - KEPT_MS).slice(-MAX_GONE);
    this.running = running;
  }

  containers(own: string): ContainerRow[] {
    const at = this.samples.at(-1)?.at ?? 0;
    const rowOf = ({ id, host, pid, startedAt, heardAt, report }: ContainerRecord, gone: boolean): ContainerRow => ({
      ...{ id, host, pid, startedAt, heardAt },
      own: id === own,
      state: gone ? 'gone' : heardAt > at - SILENT_MS ? 'running' : 'silent',
      beans: gone ? [] : Object.entries(report?.beans ?? {}).map(([name, { state }]) => ({ name, state })),
    });
    return [...this.running.map((each) => rowOf(each, false)), ...this.gone.map((each) => rowOf(each, true))];
  }

  /** Undefined if the broker does not tell. */
  depthOf(queue: string): number | undefined {
    return this.running.map(({ report }) => report?.queues[queue]).find((depth) => typeof depth === 'number');
  }

  paceOf(bean: string): Pace | undefined {
    const { samples } = this;
    const latest = samples.at(-1);
    if (!latest?.beans.has(bean)) return undefined;
    const spanMs = Math.max(latest.at - samples[0]!.at, LEAST_SPAN_MS);
    const slots = Array.from({ length: POINTS }, (): Sample[] => []);
    const slotOf = (at: number): number => Math.max(POINTS - 1 - Math.floor(((latest.at - at) / spanMs) * POINTS), 0);
    for (const sample of samples) {
      // A sample stands for the time since the one before, unless that was an outage, of which nothing is known.
      const from = sample.ms > RECENT_MS ? sample.at : sample.at - sample.ms;
      for (let slot = slotOf(from); slot <= slotOf(sample.at); slot++) slots[slot]!.push(sample);
    }
    const lagOf = (some: Sample[]): number | null => greatest(some.map(({ beans }) => beans.get(bean)?.lagMs ?? null));
    return {
      perSecond: rateOf(
        samples.filter(({ at }) => at > latest.at - RECENT_MS),
        bean,
      ),
      lagMs: lagOf([latest]),
      behindSince: this.behindSince.get(bean),
      spanMs,
      rates: slots.map((slot) => (slot.length > 0 ? Number(rateOf(slot, bean).toPrecision(3)) : null)),
      lags: slots.map((slot) => (slot.length > 0 ? lagOf(slot) : null)),
    };
  }
}
