import type { VNode } from 'preact';
import type { BeanCall, Chart, DeliveryRecord, Tone } from '../../contract';
import { counted, duration, readable } from '../shared/format';
import { Badge, Content, MessageLink, Panel, Time } from '../shared/widgets';
import { Outcome } from './deliveries';

const ACTION_TONES: Record<string, Tone> = { committed: 'good', doomed: 'bad', 'rolled-back': 'warn' };

const WORDINGS: Record<string, string> = {
  'rolled-back': 'rolled back T',
  'rolled-back-to-savepoint': 'rolled back T to a savepoint',
  'in-doubt': 'T is in doubt',
};

function Call({ bean, method, attribute, depth, transactions, omittedSteps, error }: BeanCall): VNode {
  return (
    <li style={{ marginLeft: `${Math.min(depth, 6) * 12}px` }}>
      <b>
        {bean}.{method}
      </b>{' '}
      <code>{attribute === 'Bean' ? 'BMT' : attribute}</code>
      <p class="actions">
        {transactions.map(({ action, transaction }) => (
          <Badge tone={ACTION_TONES[action] ?? 'neutral'}>
            {(WORDINGS[action] ?? `${action} T`).replace('T', `T${transaction}`)}
          </Badge>
        ))}
        {omittedSteps && <small>and {counted(omittedSteps, 'more step')}</small>}
        {transactions.length === 0 && !error && <small>no transaction</small>}
      </p>
      {transactions.map(({ reason }) => reason && <p class="muted">{reason}</p>)}
      {error && <p class="muted">threw: {readable(error)}</p>}
    </li>
  );
}

function Detail({
  record,
  chart,
  paused,
}: {
  record: DeliveryRecord;
  chart: Chart | undefined;
  paused: boolean;
}): VNode {
  const { module, bean, destination, deliveryCount, durationMs, why, reason, steps, calls, dueAt, batch } = record;
  return (
    <>
      <p class="headline">
        <b>{batch > 1 ? `a batch of ${batch}` : <MessageLink id={record.messageId} />}</b>
        <Outcome record={record} />
      </p>
      <p class="muted">
        {destination} → {module}/{bean}
        {record.method && `.${record.method}`} · delivery {deliveryCount} · <Time at={record.finishedAt} />
      </p>
      <div class="note why" data-tone={record.tone}>
        {reason && <p class="reason">{readable(reason)}</p>}
        <p>
          {why}
          {dueAt && (
            <>
              {' '}
              It is due on <Time at={dueAt} />
              {paused ? ', but waits while the bean is paused.' : '.'}
            </>
          )}
        </p>
      </div>
      <p class="path">{steps.map(({ state }) => state).join(' › ')}</p>
      {calls.length > 0 && <h3>Calls and transactions</h3>}
      <ol class="calls">
        {calls.map((call) => (
          <Call {...call} />
        ))}
      </ol>
      {record.moreCalls > 0 && <p class="muted">And {counted(record.moreCalls, 'more call')}.</p>}
      <h3>Path, in {duration(durationMs)}</h3>
      <ol class="steps">
        {steps.map(({ state, via, ms }) => (
          <li title={chart?.states.find(({ name }) => name === state)?.description}>
            <b>{state}</b>
            <code>{via}</code>
            <small>{duration(ms)}</small>
          </li>
        ))}
      </ol>
      {batch > 1 && <h3>The batch's first message</h3>}
      <Content {...record} />
    </>
  );
}

interface DeliveryProps {
  record: DeliveryRecord | undefined;
  chart: Chart | undefined;
  /** The record's bean is paused now. */
  paused: boolean;
  following: boolean;
  /** The id of a message that was sent from the page. */
  awaited: string | undefined;
  onFollow(on: boolean): void;
}

export function Delivery({ record, chart, paused, following, awaited, onFollow }: DeliveryProps): VNode {
  const follow = (
    <label>
      <input type="checkbox" checked={following} onChange={(event) => onFollow(event.currentTarget.checked)} /> follow
      the latest
    </label>
  );
  return (
    <Panel id="picked" title="Delivery" tools={follow}>
      <div key={record?.number} id="detail" class="scroll">
        {record ? (
          <Detail record={record} chart={chart} paused={paused} />
        ) : (
          <p class="empty">
            {awaited
              ? `This process has not finished a delivery of ${awaited} yet. Another container may take it.`
              : 'Send a message, and its path through the machine shows here.'}
          </p>
        )}
      </div>
    </Panel>
  );
}
