import type { VNode } from 'preact';
import type { DeliveryRecord } from '../../contract';
import { step, type Attention } from '../shared/attention';
import { number } from '../shared/format';
import { Badge, Panel, Time } from '../shared/widgets';

export function Outcome({ record: { outcome, caveat, tone } }: { record: DeliveryRecord }): VNode {
  return <Badge tone={tone}>{caveat ? `${outcome}, ${caveat}` : outcome}</Badge>;
}

interface DeliveriesProps {
  records: DeliveryRecord[];
  shown: DeliveryRecord | undefined;
  onPick(record: DeliveryRecord): void;
  attention: Attention;
  /** While the list holds still, how many deliveries it has yet to show. */
  newer: number | undefined;
  onFollow(): void;
  outcomes: string[];
  onOutcome(outcome: string): void;
}

export function Deliveries(props: DeliveriesProps): VNode {
  const { records, shown, onPick, attention, newer, onFollow, outcomes, onOutcome } = props;
  const stop = records.find((record) => record.number === shown?.number) ?? records[0];
  const filter = (
    <select id="filter" aria-label="Show the outcome" onChange={(event) => onOutcome(event.currentTarget.value)}>
      <option value="">every outcome</option>
      {outcomes.map((outcome) => (
        <option key={outcome}>{outcome}</option>
      ))}
    </select>
  );
  return (
    <Panel id="deliveries" title="Deliveries" tools={filter}>
      <button class="live" aria-disabled={newer === undefined} onClick={onFollow}>
        {newer === undefined ? 'Live' : newer > 0 ? `Holding still: show ${number(newer)} newer` : 'Holding still'}
      </button>
      <div class="scroll" {...attention}>
        {records.length === 0 && <p class="empty">None yet.</p>}
        {records.map((record) => (
          <button
            key={record.number}
            class="delivery"
            aria-pressed={record.number === shown?.number}
            tabIndex={record === stop ? 0 : -1}
            onClick={() => onPick(record)}
            onKeyDown={(event) => (step(event) as HTMLElement | undefined)?.click()}
          >
            <span class="id">{record.batch > 1 ? `a batch of ${record.batch}` : (record.messageId ?? 'no id')}</span>
            <Outcome record={record} />
            <small>
              {record.bean}
              {record.method && `.${record.method}`}
              {record.deliveryCount > 1 && ` #${record.deliveryCount}`}
            </small>
            <Time at={record.finishedAt} />
          </button>
        ))}
      </div>
    </Panel>
  );
}
