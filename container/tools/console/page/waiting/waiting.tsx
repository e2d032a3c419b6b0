import type { VNode } from 'preact';
import type { ModuleStatus, WaitingRow } from '../../contract';
import { post } from '../shared/api';
import { duration, readable, upTo } from '../shared/format';
import { usePaged } from '../shared/paged';
import { linkTo, type Params } from '../shared/route';
import { MessageLink, Panel, Table, Time } from '../shared/widgets';
import { Gaps } from './gaps';

interface ViewProps {
  module: ModuleStatus;
  params: Params;
  now: number;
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

function Stored({ module, params, now }: ViewProps): VNode {
  const { value, error, searching, tools } = usePaged({
    module: module.name,
    params,
    name: 'q',
    label: 'Search waiting messages',
    hint: 'Text in an id, a key or a reason',
    ask: (query) => post('waiting', query),
  });
  const isPaused = (bean: string): boolean | undefined => module.beans.find(({ name }) => name === bean)?.paused;
  return (
    <Panel id="waiting" title="Waiting messages" tools={tools} error={error}>
      <p class="muted">
        Retries, deferrals and early arrivals. What is still on the broker shows under{' '}
        <a href={linkTo('containers')}>rate and lag</a>.
      </p>
      <Table
        rows={value?.rows}
        unsure={!!error}
        none={searching ? 'No waiting message matches.' : 'No message is waiting to come back.'}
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
    <Panel id="outbox" title="Outbox" error={module.database ? undefined : 'The database is down'}>
      <Table
        rows={module.outbox}
        unsure={!module.database}
        none="Nothing is due to be sent."
        columns={[
          { title: 'Destination', cell: ({ destination }) => <span class="id">{destination}</span> },
          { title: 'Unsent', cell: ({ count }) => upTo(count) },
          { title: 'Lag', kind: 'text', cell: ({ readySince }) => duration(Math.max(now - readySince, 0)) },
        ]}
      />
    </Panel>
  );
}

export function WaitingView({ module, params, now }: ViewProps): VNode {
  return (
    <div class="sheet scroll">
      <Gaps module={module} params={params} />
      <Stored module={module} params={params} now={now} />
      <Outbox module={module} now={now} />
    </div>
  );
}
