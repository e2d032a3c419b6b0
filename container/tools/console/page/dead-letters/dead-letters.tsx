import type { VNode } from 'preact';
import { useEffect, useMemo, useState } from 'preact/hooks';
import type { Changed, DeadRow, DeadSelection, ModuleStatus } from '../../contract';
import { ActionButton } from '../shared/actions';
import { COUNTED, post } from '../shared/api';
import { useAttention } from '../shared/attention';
import { counted, dateTime, number } from '../shared/format';
import { gently, usePoll } from '../shared/poll';
import { offsetIn, refine, type Params } from '../shared/route';
import { Pager, Panel, within } from '../shared/widgets';
import { Causes } from './causes';
import { Filters, sinceOf, type Filter } from './filters';
import { Letter } from './letter';
import { Letters } from './letters';
import { discarding, replaying } from './questions';
import { ReplayReport, useReplays } from './replays';

export function DeadLetters({
  module: { name: module, deadLetters },
  params,
}: {
  module: ModuleStatus;
  params: Params;
}): VNode {
  const { q, bean, cause: chosen, last } = params;
  const filter = useMemo((): Filter => ({ q, bean, cause: chosen, last }), [q, bean, chosen, last]);
  const offset = offsetIn(params.from);
  const setOffset = (to: number): void => refine({ from: to > 0 ? String(to) : undefined });
  const [ticked, setTicked] = useState<ReadonlySet<string>>(new Set());
  /** Rows that have been acted on stay where they are, with their results, until the list is asked for again. */
  const [handled, setHandled] = useState<ReadonlyMap<string, 'replayed' | 'discarded'>>(new Map());
  const [inspected, inspect] = useState<DeadRow>();
  const [attended, attention] = useAttention();
  const replays = useReplays(module);

  // A page comes with the filter that it answers, so that a button never pairs one filter with another's count.
  const ask = async () => {
    const selection = { bean, cause: chosen, search: q, since: sinceOf(filter) };
    const found = await post('dead-letters/list', { module, ...selection, offset });
    // Once the letter with this id has gone, the same search would find others.
    return { ...found, filter, selection: found.byId ? { ...selection, search: undefined, id: q } : selection };
  };
  // Their counts and causes take all of them to read, so a long list is read again only on request.
  const long = deadLetters >= COUNTED;
  const held = attended || ticked.size > 0 || handled.size > 0;
  const polled = usePoll(ask, [filter, offset], { restMs: gently, holds: ({ total }) => long || (held && total > 0) });
  const { value: page, error, at, reload } = polled;
  useEffect(() => {
    if (page?.filter === filter && within(offset, page.total) !== offset) setOffset(within(offset, page.total));
  }, [page]);
  useEffect(() => {
    setHandled(new Map());
    setTicked(new Set());
  }, [filter]);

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
    change(verb, ticked.size > 0 ? { keys: [...ticked] } : { ...page!.selection, until: page!.until }, count).finally(
      refresh,
    );
  const narrow = (changes: Filter): void => {
    refine({ ...changes, from: undefined });
    refresh();
  };
  const corrected = (key: string, replay: Changed): void => {
    replays.watch(replay);
    setHandled((before) => new Map(before).set(key, 'replayed'));
    inspect(undefined);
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
      <Panel id="dead" title="Dead letters" error={error} tools={<Filters filter={filter} onChange={narrow} />}>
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
          <small class="holding">
            {long && at ? `As read on ${dateTime(at)}.` : held && !!page?.total && 'The list is holding still.'}
          </small>
          <Pager offset={offset} total={page?.total ?? 0} onMove={turnTo} />
        </div>
        {page?.selection.search && page.total > 0 && (
          <p class="note" data-tone="neutral">
            No dead letter has the id {page.selection.search}. These have that text in their id or reason.
          </p>
        )}
        <ReplayReport replays={replays} />
        <div class="scroll" {...attention}>
          {page && (
            <Letters
              letters={page.letters}
              unsure={!!error}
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
      {inspected && (
        <Letter module={module} letter={inspected} onReplayed={corrected} onClose={() => inspect(undefined)} />
      )}
    </div>
  );
}
