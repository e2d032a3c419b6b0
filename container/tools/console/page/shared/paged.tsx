import type { VNode } from 'preact';
import { useEffect } from 'preact/hooks';
import type { Page } from '../../contract';
import { PAGE_SIZE, type PageQuery } from './api';
import { useAttention, type Attention } from './attention';
import { gently, usePoll, type Polled } from './poll';
import { offsetIn, refine, type Params } from './route';
import { Pager, Search } from './widgets';

interface List<T> {
  module: string;
  params: Params;
  /** The address has its search under this name, and its offset beside that. */
  name: string;
  label: string;
  hint: string;
  ask(query: PageQuery): Promise<T>;
}

export interface Paged<T> extends Polled<T> {
  searching: boolean;
  tools: VNode;
  attention: Attention;
}

/** A list that is searched and paged. A search may read all that is stored, so it is repeated only on request. */
export function usePaged<T extends Page<unknown>>({ module, params, name, label, hint, ask }: List<T>): Paged<T> {
  const from = `${name}-from`;
  const [search, offset] = [params[name], offsetIn(params[from])];
  const [attended, attention] = useAttention();
  const polled = usePoll(async () => ({ ...(await ask({ module, search, offset })), offset }), [search, offset], {
    restMs: gently,
    holds: ({ rows }) => search !== undefined || (attended && rows.length > 0),
  });
  const { value, reload } = polled;
  const move = (to: number): void => refine({ [from]: to > 0 ? String(to) : undefined });
  useEffect(() => {
    if (value?.rows.length === 0 && value.offset > 0) move(value.offset - PAGE_SIZE);
  }, [value]);
  const tools = (
    <span class="filters">
      {value && (
        <Pager offset={value.offset} total={value.offset + value.rows.length} more={value.more} onMove={move} />
      )}
      <Search
        label={label}
        hint={hint}
        value={search}
        onSearch={(text) => refine({ [name]: text, [from]: undefined })}
      />
      {search && <button onClick={reload}>Search again</button>}
    </span>
  );
  return { ...polled, searching: search !== undefined, tools, attention };
}
