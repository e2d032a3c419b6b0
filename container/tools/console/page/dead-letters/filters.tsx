import type { VNode } from 'preact';
import type { Params } from '../shared/route';
import { Search } from '../shared/widgets';

/** As the address has it. */
export type Filter = Partial<Record<'q' | 'bean' | 'cause' | 'last', string>>;

const PERIODS = new Map([
  ['hour', 3_600_000],
  ['day', 86_400_000],
  ['week', 604_800_000],
]);

export function sinceOf({ last = '' }: Filter): number | undefined {
  return PERIODS.has(last) ? Date.now() - PERIODS.get(last)! : undefined;
}

export function Filters({ filter, onChange }: { filter: Filter; onChange(changes: Params): void }): VNode {
  return (
    <span class="filters">
      <Search
        label="Filter dead letters"
        hint="A message id, or text in the reason"
        value={filter.q}
        onSearch={(q) => onChange({ q })}
      />
      <select
        aria-label="Died within"
        value={filter.last ?? ''}
        onChange={(event) => onChange({ last: event.currentTarget.value })}
      >
        <option value="">any time</option>
        {[...PERIODS.keys()].map((name) => (
          <option value={name}>the last {name}</option>
        ))}
      </select>
    </span>
  );
}
