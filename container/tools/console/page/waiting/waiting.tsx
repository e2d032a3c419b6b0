import type { VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import type { HeldRow, ModuleStatus, WaitingRow } from '../../contract';
import { read } from '../shared/api';
import { useAttention } from '../shared/attention';
import { duration, number, readable, sum } from '../shared/format';
import { usePoll } from '../shared/poll';
import { MessageLink, Panel, Table, Time, within } from '../shared/widgets';
import { Gaps } from './gaps';

function Shown({ count, total }: { count: number; total: number }): VNode | null {
  return total > count && count > 0 ? (
    <small>
      The first {number(count)} of {number(total)}
    </small>
  ) : null;
}

function Held({ module, rows }: { module: ModuleStatus; rows: HeldRow[] }): VNode {
  const paused = module.beans.filter((bean) => bean.paused).map(({ name }) => name);
  const total = sum(module.beans, ({ buffered }) => buffered);
  return (
    <Panel id="held" title="Held messages" tools={<Shown count={rows.length} total={total} />}>
      {paused.length > 0 && (
        <p class="note" data-tone="warn">
          {paused.join(', ')} {paused.length > 1 ? 'are' : 'is'} paused. A paused bean leaves its messages with the
          broker.
        </p>
      )}
      <Table
        rows={rows}
        none="This container holds no message that it has yet to start."
        columns={[
          { title: 'Message', cell: ({ messageId }) => <MessageLink id={messageId} /> },
          { title: 'Bean', cell: ({ bean }) => bean },
          { title: 'Received', cell: ({ receivedAt }) => <Time at={receivedAt} /> },
          { title: 'From', kind: 'text', cell: ({ destination }) => destination },
        ]}
      />
    </Panel>
  );
}

function Due({ row, now, paused }: { row: WaitingRow; now: number; paused: boolean | undefined }): VNode {
  const { dueAt, sequence } = row;
  if (dueAt === null) return <>{sequence === null ? 'at the next call' : 'in its turn'}</>;
  if (dueAt <= now) return <>{paused ? 'when the bean runs again' : 'now'}</>;
  return (
    <>
      in {duration(dueAt - now)}, <Time at={dueAt} />
      {paused && ', if the bean runs by then'}
    </>
  );
}

function Stored({ module, rows, now }: { module: ModuleStatus; rows: WaitingRow[]; now: number }): VNode {
  const total = sum(module.beans, ({ waiting }) => waiting);
  const isPaused = (bean: string): boolean | undefined => module.beans.find(({ name }) => name === bean)?.paused;
  return (
    <Panel id="waiting" title="Waiting messages" tools={<Shown count={rows.length} total={total} />}>
      <Table
        rows={rows}
        none="No message is waiting to come back."
        columns={[
          { title: 'Message', cell: ({ messageId }) => <MessageLink id={messageId} /> },
          { title: 'Bean', cell: ({ bean }) => bean },
          { title: 'Key', cell: ({ key }) => key && <span class="id">{key}</span> },
          { title: 'Number', cell: ({ sequence }) => sequence },
          { title: 'Due', cell: (row) => <Due row={row} now={now} paused={isPaused(row.bean)} /> },
          { title: 'Tries', cell: ({ attempts }) => attempts },
          { title: 'Reason', kind: 'text', cell: ({ reason }) => reason && readable(reason) },
        ]}
      />
    </Panel>
  );
}

function Outbox({ module, now }: { module: ModuleStatus; now: number }): VNode {
  return (
    <Panel id="outbox" title="Outbox">
      <Table
        rows={module.outbox}
        none="Nothing is due to be sent."
        columns={[
          { title: 'Destination', cell: ({ destination }) => <span class="id">{destination}</span> },
          { title: 'Unsent', cell: ({ count }) => number(count) },
          { title: 'Lag', kind: 'text', cell: ({ readySince }) => duration(Math.max(now - readySince, 0)) },
        ]}
      />
    </Panel>
  );
}

export function WaitingView({ module, now }: { module: ModuleStatus; now: number }): VNode {
  const [query, setQuery] = useState({ search: '', offset: 0 });
  const [attended, attention] = useAttention();
  const ask = () => read('waiting', { module: module.name, ...query });
  const { value, error, reload } = usePoll(ask, [query.search, query.offset], {
    restMs: 1000,
    holds: ({ gaps }) => attended && gaps.length > 0,
  });
  useEffect(() => value && setQuery({ ...query, offset: within(query.offset, value.keysWithGaps) }), [value]);
  return (
    <div class="sheet scroll">
      <Gaps
        module={module.name}
        found={value}
        error={error}
        query={query}
        onQuery={setQuery}
        onSkipped={reload}
        attention={attention}
      />
      <Held module={module} rows={value?.held ?? []} />
      <Stored module={module} rows={value?.waiting ?? []} now={now} />
      <Outbox module={module} now={now} />
    </div>
  );
}
