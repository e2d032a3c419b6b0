import type { VNode } from 'preact';
import { useRef } from 'preact/hooks';
import type { DeadSelection } from '../../contract';

export type Filter = Pick<DeadSelection, 'bean' | 'cause' | 'search' | 'since'>;

/** A search reads every dead letter, so it waits for a pause in the typing. */
const TYPING_MS = 250;
const PERIODS = { 'the last hour': 3_600_000, 'the last day': 86_400_000, 'the last week': 604_800_000 };

export function Filters({ initial, onChange }: { initial: string; onChange(changes: Filter): void }): VNode {
  const typing = useRef<number | undefined>(undefined);
  const search = (text: string): void => {
    clearTimeout(typing.current);
    typing.current = setTimeout(() => onChange({ search: text.trim() || undefined }), TYPING_MS);
  };
  return (
    <span class="filters">
      <input
        type="search"
        aria-label="Filter dead letters"
        placeholder="A message id, or text in the reason"
        defaultValue={initial}
        onInput={(event) => search(event.currentTarget.value)}
      />
      <select
        aria-label="Died within"
        onChange={({ currentTarget: { value } }) => onChange({ since: value ? Date.now() - Number(value) : undefined })}
      >
        <option value="">any time</option>
        {Object.entries(PERIODS).map(([name, ms]) => (
          <option value={ms}>{name}</option>
        ))}
      </select>
    </span>
  );
}
