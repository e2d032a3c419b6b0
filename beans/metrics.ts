export interface MetricOptions<Label extends string> {
  /** What it measures, for whoever reads `/metrics`. */
  help?: string;
  /** The names of its labels. Each should have few values: a currency, never an order's id. */
  labels?: readonly Label[];
}

export interface HistogramOptions<Label extends string> extends MetricOptions<Label> {
  /** Rising upper bounds. The default suits durations in seconds. */
  buckets?: readonly number[];
}

export type Labels<Label extends string> = Readonly<Partial<Record<Label, string | number | boolean>>>;

export interface Counter<Label extends string = never> {
  /** Adds 1 by default. */
  inc(amount?: number, labels?: Labels<Label>): void;
}

export interface Gauge<Label extends string = never> {
  set(value: number, labels?: Labels<Label>): void;
}

export interface Histogram<Label extends string = never> {
  observe(value: number, labels?: Labels<Label>): void;
}

/** A bean's own metrics. The same name gives the same metric. A rollback does not undo a measurement. */
export interface Metrics {
  counter<Label extends string = never>(name: string, options?: MetricOptions<Label>): Counter<Label>;
  gauge<Label extends string = never>(name: string, options?: MetricOptions<Label>): Gauge<Label>;
  histogram<Label extends string = never>(name: string, options?: HistogramOptions<Label>): Histogram<Label>;
}
