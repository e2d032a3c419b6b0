import { Counter, Gauge, Histogram, Registry } from 'prom-client';
import type { Log } from '../../../beans/log';
import type { MetricDefinition } from '../../components/metrics';
import type { Observer } from '../../engine/delivery/observer';
import type { Container } from '../../app/container';
import { healthOf } from '../../app/health';
import { states } from './statechart';
import type { WatchedModule } from './watched-module';

const OUTCOMES = new Set(states.flatMap(({ outcome }) => outcome ?? []));
const LATENCY_BUCKETS = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60];

const BY_MODULE = ['module'];
const BY_BEAN = ['module', 'bean'];
const BY_DESTINATION = ['module', 'destination'];

const GAUGES = {
  mdb_broker_up: [BY_MODULE, '1 while the broker is connected'],
  mdb_database_up: [BY_MODULE, '1 while the database answers'],
  mdb_in_flight: [BY_BEAN, 'Deliveries running now'],
  mdb_buffered_messages: [BY_BEAN, 'Messages received and not yet started'],
  mdb_lag_seconds: [BY_BEAN, 'How long ago the message that the bean last started was sent; 0 when idle'],
  mdb_paused: [BY_BEAN, '1 while the bean is paused, by an operator or by pauseAfter'],
  mdb_waiting_messages: [BY_BEAN, 'Messages stored to come back: retries, deferrals and early arrivals'],
  mdb_dead_letters: [BY_BEAN, 'Dead letters stored'],
  mdb_gaps: [BY_BEAN, 'Runs of missing sequence numbers that hold up later messages'],
  mdb_outbox_messages: [BY_MODULE, 'Committed sends that are due, and that the broker has not yet accepted'],
  mdb_outbox_lag_seconds: [BY_MODULE, 'How long the oldest of those sends has been due'],
  mdb_outbox_blocked: [BY_DESTINATION, '1 for a destination whose messages the broker is not accepting'],
  mdb_stored_age_seconds: [BY_MODULE, 'How long ago the figures from the database were read'],
} satisfies Record<string, [labels: string[], help: string]>;

type Measure = (labels: Record<string, string>, value: number) => void;

/** The names of the samples that a metric is served as. OpenMetrics gives a counter's a suffix. */
function sampleNames(name: string, kind: string, openMetrics: boolean): string[] {
  if (kind === 'histogram') return [name, `${name}_bucket`, `${name}_sum`, `${name}_count`];
  if (kind === 'summary') return [name, `${name}_sum`, `${name}_count`];
  const stem = name.replace(/_total$/, '');
  return kind === 'counter' && openMetrics ? [stem, `${stem}_total`] : [name];
}

/** The container's metrics and the beans', in a registry of its own unless the application gives one. */
export class Exposition {
  private readonly own = new Set<string>();
  private readonly deliveries: Counter;
  private readonly latency: Histogram;
  private readonly sends: Counter;
  private readonly gauges: Record<keyof typeof GAUGES, Gauge>;
  private readonly ofBeans = new Map<string, { module: string; shape: string; measure: Measure }>();
  private readonly bound = new WeakMap<MetricDefinition, Measure>();
  private reading: Promise<void> | undefined;

  constructor(
    private readonly modules: () => [Container, WatchedModule][],
    private readonly log: Log,
    private readonly registry: Registry = new Registry(),
  ) {
    // A scrape asks all the metrics at once, and they share one reading.
    const collect = (): Promise<void> => (this.reading ??= this.read().finally(() => (this.reading = undefined)));
    this.deliveries = new Counter({
      ...this.named('mdb_deliveries_total'),
      help: 'Messages delivered, by outcome; each attempt counts',
      labelNames: [...BY_BEAN, 'outcome'],
      collect,
    });
    this.latency = new Histogram({
      ...this.named('mdb_delivery_duration_seconds'),
      help: 'From the start of a delivery, of one message or a batch, to its final state',
      labelNames: BY_BEAN,
      buckets: LATENCY_BUCKETS,
    });
    this.sends = new Counter({
      ...this.named('mdb_sends_total'),
      help: 'Sends that have committed',
      labelNames: BY_MODULE,
      collect,
    });
    this.gauges = Object.fromEntries(
      Object.entries(GAUGES).map(([name, [labelNames, help]]) => [
        name,
        new Gauge({ ...this.named(name), help, labelNames, collect }),
      ]),
    ) as typeof this.gauges;
  }

  get contentType(): string {
    return this.registry.contentType;
  }

  observer(module: string): Observer {
    return {
      finished: ({ bean, outcome, messages, startedAt }) => {
        this.deliveries.inc({ module, bean, outcome: outcome! }, messages.length);
        this.latency.observe({ module, bean }, (performance.now() - startedAt) / 1000);
      },
      sent: (messages) => this.sends.inc({ module }, messages.length),
      measured: (metric, value, labels) => {
        if (!this.bound.has(metric)) this.bound.set(metric, this.bind(module, metric));
        const named = Object.fromEntries(metric.labels.map((label, index) => [label, labels[index]!]));
        this.bound.get(metric)!({ module, ...named }, value);
      },
    };
  }

  scrape(): Promise<string> {
    return this.registry.metrics();
  }

  unregister(): void {
    for (const name of this.own) this.registry.removeSingleMetric(name);
  }

  private async read(): Promise<void> {
    const modules = this.modules();
    const readings = await Promise.all(modules.map(([container, { totals }]) => totals.get(container)));
    const { gauges } = this;
    for (const gauge of Object.values(gauges)) gauge.reset();
    for (const [index, [container]] of modules.entries()) {
      const module = container.model.name;
      const health = healthOf(container);
      gauges.mdb_broker_up.set({ module }, Number(health.broker.connected));
      gauges.mdb_database_up.set({ module }, Number(health.database.connected));
      for (const { destination } of health.outbox.blocked) gauges.mdb_outbox_blocked.set({ module, destination }, 1);
      this.sends.inc({ module }, 0);
      for (const [bean, { inFlight, buffered, paused }] of Object.entries(health.beans)) {
        gauges.mdb_in_flight.set({ module, bean }, inFlight);
        gauges.mdb_buffered_messages.set({ module, bean }, buffered);
        gauges.mdb_paused.set({ module, bean }, Number(paused));
        // A series that appears only with its first event hides that event from rate().
        for (const outcome of OUTCOMES) this.deliveries.inc({ module, bean, outcome }, 0);
      }
      for (const [bean, { lagMs }] of Object.entries(container.report().beans))
        if (lagMs !== null) gauges.mdb_lag_seconds.set({ module, bean }, lagMs / 1000);

      const reading = readings[index];
      if (!reading) continue;
      const { beans, outbox } = reading.value;
      for (const { name: bean, waiting, dead, gaps } of beans) {
        gauges.mdb_waiting_messages.set({ module, bean }, waiting);
        gauges.mdb_dead_letters.set({ module, bean }, dead);
        gauges.mdb_gaps.set({ module, bean }, gaps);
      }
      const readAt = container.runtime.clock.now() - reading.ageMs;
      const unsent = outbox.reduce((sum, { count }) => sum + count, 0);
      const lagMs = outbox.reduce((most, { readySince }) => Math.max(most, readAt - readySince), 0);
      gauges.mdb_outbox_messages.set({ module }, unsent);
      gauges.mdb_outbox_lag_seconds.set({ module }, lagMs / 1000);
      gauges.mdb_stored_age_seconds.set({ module }, reading.ageMs / 1000);
    }
  }

  /** Modules share a metric of the same shape. A module that is redeployed with another shape starts it afresh. */
  private bind(module: string, metric: MetricDefinition): Measure {
    const shape = JSON.stringify([metric.kind, metric.labels, metric.buckets]);
    const known = this.ofBeans.get(metric.name);
    if (known?.shape === shape) return known.measure;
    if (known?.module === module) {
      this.registry.removeSingleMetric(metric.name);
      this.ofBeans.delete(metric.name);
    }
    const clash =
      known && known.module !== module
        ? `${known.module} has a metric of that name with another kind, labels or buckets`
        : this.clashOf(metric);
    if (clash) {
      this.log.warn(`${metric.name} is left out of /metrics: ${clash}; rename one`, { module });
      return () => {};
    }
    const measure = this.create(metric);
    this.ofBeans.set(metric.name, { module, shape, measure });
    return measure;
  }

  /** Prometheus refuses the whole scrape if two metrics have a sample of the same name. */
  private clashOf({ name, kind }: MetricDefinition): string | undefined {
    const openMetrics = this.contentType.includes('openmetrics');
    const wanted = sampleNames(name, kind, openMetrics);
    for (const other of this.registry.getMetricsAsArray()) {
      const taken = sampleNames(other.name, String(other.type), openMetrics).find((sample) => wanted.includes(sample));
      if (taken) return `the ${other.type} ${other.name} is already served as ${taken}`;
    }
    return name in Object.prototype ? 'prom-client cannot hold a metric of that name' : undefined;
  }

  private named(name: string): { name: string; registers: Registry[] } {
    this.own.add(name);
    return { name, registers: [this.registry] };
  }

  private create({ kind, name, help, labels, buckets }: MetricDefinition): Measure {
    const settings = { ...this.named(name), help, labelNames: [...BY_MODULE, ...labels] };
    if (kind === 'counter') {
      const counter = new Counter(settings);
      return (named, value) => counter.inc(named, value);
    }
    if (kind === 'gauge') {
      const gauge = new Gauge(settings);
      return (named, value) => gauge.set(named, value);
    }
    const histogram = new Histogram({ ...settings, buckets: [...(buckets ?? LATENCY_BUCKETS)] });
    return (named, value) => histogram.observe(named, value);
  }
}
