import type { VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import type { DeadRow, DeadSelection, ModuleStatus } from '../../contract';
import { ActionButton } from '../shared/actions';
import { post } from '../shared/api';
import { useAttention } from '../shared/attention';
import { counted, number } from '../shared/format';
import { gently, usePoll } from '../shared/poll';
import { Pager, Panel, within } from '../shared/widgets';
import { Causes } from './causes';
import { Filters, type Filter } from './filters';
import { Letter } from './letter';
import { Letters } from './letters';
import { discarding, replaying } from './questions';
import { ReplayReport, useReplays } from './replays';

export function DeadLetters({ module: { name: module }, search }: { module: ModuleStatus; search: string }): VNode {
  const [filter, setFilter] = useState<Filter>({ search: search || undefined });
  const [offset, setOffset] = useState(0);
  const [ticked, setTicked] = useState<ReadonlySet<string>>(new Set());
  /** Rows that have been acted on stay where they are, with their results, until the list is asked for again. */
  const [handled, setHandled] = useState<ReadonlyMap<string, 'replayed' | 'discarded'>>(new Map());
  const [inspected, inspect] = useState<DeadRow>();
  const [attended, attention] = useAttention();
  const replays = useReplays(module);

  // A page comes with the filter that it answers, so that a button never pairs one filter with another's count.
  const ask = async () => ({ filter, ...(await post('dead-letters/list', { module, ...filter, offset })) });
  const held = attended || ticked.size > 0 || handled.size > 0;
  const {
    value: page,
    error,
    reload,
  } = usePoll(ask, [filter, offset], { restMs: gently, holds: ({ total }) => held && total > 0 });
  useEffect(() => page && setOffset(within(offset, page.total)), [page]);

  const refresh = (): void => {
    setHandled(new Map());
    setTicked(new Set());
    reload();
  };
  const change = async (verb: 'replay' | 'discard', which: Omit<DeadSelection, 'module'>, count: number) => {
    const changed = await post(`dead-letters/${verb}`, { module, ...which, count });
    if (verb === 'replay') replays.watch(changed);
    return `${verb === 'replay' ? 'Replayed' : 'Discarded'} ${counted(changed.count, 'dead letter')}.`;
  };
  const changeOne = async (verb: 'replay' | 'discard', key: string): Promise<string> => {
    const said = await change(verb, { keys: [key] }, 1);
    setHandled((before) => new Map(before).set(key, `${verb}ed`));
    setTicked((before) => new Set([...before].filter((other) => other !== key)));
    return said;
  };

  // A row that has been acted on has left the page's selection, even if it has died again since.
  const count = ticked.size || (page?.total ?? 0) - handled.size;
  const narrowed = Object.values(page?.filter ?? {}).some((value) => value !== undefined);
  const scope = ticked.size > 0 ? `${number(count)} selected` : `all ${number(count)}${narrowed ? ' matching' : ''}`;
  const changeMany = (verb: 'replay' | 'discard'): Promise<string> =>
    change(verb, ticked.size > 0 ? { keys: [...ticked] } : { ...page!.filter, until: page!.until }, count).finally(
      refresh,
    );
  const narrow = (changes: Filter): void => {
    setFilter((before) => ({ ...before, ...changes }));
    setOffset(0);
    refresh();
  };
  const turnTo = (to: number): void => {
    setHandled(new Map());
    setOffset(to);
  };
  const unready = count <= 0 || page?.filter !== filter;
  const cause = ticked.size === 0 ? page?.filter.cause : undefined;

  return (
    <div id="dead-view">
      <Causes page={page} filter={filter} onPick={narrow} attention={attention} />
      <Panel id="dead" title="Dead letters" error={error} tools={<Filters initial={search} onChange={narrow} />}>
        <div class="toolbar">
          <ActionButton disabled={unready} question={replaying(count, cause)} action={() => changeMany('replay')}>
            Replay {scope}
          </ActionButton>
          <ActionButton
            class="danger"
            disabled={unready}
            question={discarding(count, cause)}
            action={() => changeMany('discard')}
          >
            Discard {scope}
          </ActionButton>
          <button onClick={refresh}>Refresh</button>
          <small class="holding">{held && !!page?.total && 'The list is holding still.'}</small>
          <Pager offset={offset} total={page?.total ?? 0} onMove={turnTo} />
        </div>
        <ReplayReport replays={replays} />
        <div class="scroll" {...attention}>
          {page && (
            <Letters
              letters={page.letters}
              none={narrowed ? 'No dead letter matches.' : 'No message has died.'}
              ticked={ticked}
              onTick={setTicked}
              handled={handled}
              fates={replays.fates}
              onInspect={inspect}
              onChange={changeOne}
            />
          )}
        </div>
      </Panel>
      {inspected && <Letter module={module} letter={inspected} onClose={() => inspect(undefined)} />}
    </div>
  );
}
