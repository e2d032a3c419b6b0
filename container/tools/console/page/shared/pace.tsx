import type { VNode } from 'preact';
import type { BeanStatus, Pace } from '../../contract';
import { duration, number } from './format';

const HEIGHT = 20;

export function rate(perSecond: number): string {
  return `${perSecond < 100 ? perSecond.toFixed(1) : number(Math.round(perSecond))}/s`;
}

/** A bean that cannot take messages has no lag, and is not keeping up either. */
export function lag({ state }: BeanStatus, { lagMs, behindSince }: Pace): string {
  if (behindSince !== undefined) return `${duration(lagMs!)} behind`;
  return lagMs !== null && (state === 'running' || state === 'standby') ? 'keeping up' : 'lag not known';
}

export function depths({ destinations }: BeanStatus): string[] {
  return destinations.flatMap(({ name, depth }) =>
    depth === undefined ? [] : `${number(depth)} in ${destinations.length > 1 ? name : 'the queue'}`,
  );
}

export function peak(values: (number | null)[]): number {
  return Math.max(0, ...values.map((value) => value ?? 0));
}

/** A bar for each part of the time, and none where nothing is known. */
export function Plot({ pace, of }: { pace: Pace; of: 'rates' | 'lags' }): VNode {
  const values = pace[of];
  // Below this scale, a bean that keeps up would look as busy as one that does not.
  const most = Math.max(peak(values), of === 'rates' ? 1 : 5000);
  const bars = values.map((value, at) =>
    value === null ? '' : `M${at + 0.5},${HEIGHT} v${-Math.max((value / most) * HEIGHT, 0.8)}`,
  );
  const title = `${of === 'rates' ? 'Messages a second' : 'Lag'}, over the last ${duration(pace.spanMs)}`;
  return (
    <svg class={`plot ${of}`} role="img" viewBox={`0 0 ${values.length} ${HEIGHT}`} preserveAspectRatio="none">
      <title>{title}</title>
      <path d={bars.join(' ')} />
    </svg>
  );
}
