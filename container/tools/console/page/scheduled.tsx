import type { VNode } from 'preact';
import type { ModuleStatus, ScheduledRow } from '../contract';
import { ActionButton } from './shared/actions';
import { post } from './shared/api';
import { duration, readable } from './shared/format';
import { usePaged } from './shared/paged';
import { PauseButton } from './shared/pause';
import { gently, usePoll } from './shared/poll';
import { linkTo, type Params } from './shared/route';
import { Badge, MessageLink, Panel, Table, Time, toneOf, type Column } from './shared/widgets';

interface RowProps {
  module: string;
  row: ScheduledRow;
  onChange(): void;
}

function nameOf({ key, stateKey }: ScheduledRow): string {
  return stateKey ? `${key} of ${stateKey.join(', ')}` : key;
}

function RunNow({ module, row, onChange }: RowProps): VNode {
  const { bean, key, stateKey } = row;
  const run = async (): Promise<string> => {
    await post('timers/run', { module, bean: bean!, key, stateKey }).finally(onChange);
    return `${nameOf(row)} is due now.`;
  };
  const question = {
    title: `Run ${nameOf(row)} now?`,
    text: `${bean} gets it at once. One that repeats also keeps its times.`,
    verb: 'Run now',
  };
  return (
    <ActionButton question={question} action={run}>
      Run now
    </ActionButton>
  );
}

function Cancel({ module, row, onChange }: RowProps): VNode {
  const { bean, key, stateKey, sendKey } = row;
  const cancel = async (): Promise<string> => {
    const cancelling = sendKey
      ? post('sends/cancel', { module, sendKey })
      : post('timers/cancel', { module, bean: bean!, key, stateKey });
    await cancelling.finally(onChange);
    return `Cancelled ${nameOf(row)}.`;
  };
  const [text, verb] = sendKey
    ? ['The message is never sent.', 'Cancel the send']
    : ['It never fires.', 'Cancel the timer'];
  const question = {
    title: `Cancel ${nameOf(row)}?`,
    text: `${text} This cannot be undone.`,
    verb,
    refusal: 'Keep it',
    destructive: true,
  };
  return (
    <ActionButton class="danger" question={question} action={cancel}>
      Cancel
    </ActionButton>
  );
}

function LastRun({ row: { lastRun } }: { row: ScheduledRow }): VNode {
  if (!lastRun) return <span class="muted">None on record</span>;
  const { outcome, at, reason, messageId } = lastRun;
  return (
    <>
      <a href={linkTo(outcome === 'dead-lettered' ? 'dead' : 'history', { q: messageId ?? undefined })}>
        <Badge tone={toneOf(outcome)}>{outcome === 'suspended' ? 'not finished' : outcome}</Badge>
      </a>{' '}
      <Time at={at} /> {reason && readable(reason)}
    </>
  );
}

function nextColumn(now: number): Column<ScheduledRow> {
  return {
    title: 'Next',
    cell: ({ nextAt }) => (
      <>
        <Time at={nextAt} />, {nextAt > now ? `in ${duration(nextAt - now)}` : `due for ${duration(now - nextAt)}`}
      </>
    ),
  };
}

function Schedules({ module, now }: { module: ModuleStatus; now: number }): VNode {
  const { value, error, reload } = usePoll(() => post('schedules', { module: module.name }), [], { restMs: gently });
  const buttons = (row: ScheduledRow): VNode => {
    const bean = module.beans.find(({ name }) => name === row.bean);
    return (
      <>
        <RunNow module={module.name} row={row} onChange={reload} />
        {bean && <PauseButton module={module} bean={bean} />}
      </>
    );
  };
  const remedy = !!value?.length && (
    <small>These come from the descriptor. To stop one, pause its bean or remove it there.</small>
  );
  return (
    <Panel id="schedules" title="Schedules" tools={remedy} error={error}>
      <Table
        rows={value?.toSorted((a, b) => `${a.bean}.${a.key}`.localeCompare(`${b.bean}.${b.key}`))}
        unsure={!!error}
        keyOf={({ bean, key }) => `${bean}.${key}`}
        none="The descriptor has no schedule."
        columns={[
          { title: 'Method', cell: ({ key }) => key },
          { title: 'Bean', cell: ({ bean }) => bean },
          { title: 'Repeats', cell: ({ repeats }) => <span class="id">{repeats}</span> },
          nextColumn(now),
          { title: 'Last run', kind: 'text', cell: (row) => <LastRun row={row} /> },
          { title: '', kind: 'buttons', cell: buttons },
        ]}
      />
    </Panel>
  );
}

function Timers({ module, params, now }: { module: string; params: Params; now: number }): VNode {
  const { value, error, reload, searching, tools, attention } = usePaged({
    module,
    params,
    name: 'q',
    label: 'Search timers and delayed sends',
    hint: 'Text in a key, an id or a destination',
    ask: (query) => post('timers', query),
  });
  const details = ({ destination, repeats, info, stateKey }: ScheduledRow): string =>
    [destination && `to ${destination}`, stateKey && `of ${stateKey.join(', ')}`, repeats, info]
      .filter(Boolean)
      .join(' · ');
  const buttons = (row: ScheduledRow): VNode => (
    <>
      {row.kind === 'timer' && <RunNow module={module} row={row} onChange={reload} />}
      <Cancel module={module} row={row} onChange={reload} />
    </>
  );
  return (
    <Panel id="scheduled" title="Timers and delayed sends" tools={tools} error={error}>
      <div {...attention}>
        <Table
          rows={value?.rows}
          unsure={!!error}
          keyOf={({ bean, key, stateKey, sendKey }) => sendKey ?? JSON.stringify([bean, key, stateKey])}
          none={searching ? 'No timer or delayed send matches.' : 'No timer is set, and no send is delayed.'}
          columns={[
            {
              title: 'Key',
              cell: ({ key, sendKey }) => (sendKey ? <MessageLink id={key} /> : <span class="id">{key}</span>),
            },
            { title: 'Kind', cell: ({ sendKey }) => <Badge tone="later">{sendKey ? 'delayed send' : 'timer'}</Badge> },
            { title: 'Bean', cell: ({ bean }) => bean },
            nextColumn(now),
            { title: 'Details', kind: 'text', cell: (row) => details(row) || null },
            { title: '', kind: 'buttons', cell: buttons },
          ]}
        />
      </div>
    </Panel>
  );
}

export function Scheduled({ module, params, now }: { module: ModuleStatus; params: Params; now: number }): VNode {
  return (
    <div class="sheet scroll">
      <Schedules module={module} now={now} />
      <Timers module={module.name} params={params} now={now} />
    </div>
  );
}
