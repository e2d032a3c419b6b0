import type { VNode } from 'preact';
import { useRef, useState } from 'preact/hooks';
import type { DeliveryRecord, Sent, Status } from '../../contract';
import { read } from '../shared/api';
import { useAttention } from '../shared/attention';
import { sum } from '../shared/format';
import { usePoll, type Polled } from '../shared/poll';
import { Beans } from './beans';
import { Deliveries } from './deliveries';
import { Delivery } from './delivery';
import { Machine } from './machine';
import { SendForm } from './send-form';

const LISTED = 100;

interface Latest {
  outcome: string;
  records: DeliveryRecord[];
  /** The process had finished this many deliveries when the list was read. */
  delivered: number;
}

/** The records come whole, since under load the server has forgotten a delivery before anyone can click on it. */
function useLatest(outcome: string, delivered: number, held: boolean): Polled<Latest> {
  const last = useRef<Latest | undefined>(undefined);
  const ask = async (): Promise<Latest> => {
    const known = last.current?.outcome === outcome ? last.current.records : [];
    const fresh = await read('deliveries', { after: known[0]?.number ?? 0, outcome });
    const records = [...fresh, ...known].slice(0, LISTED);
    return (last.current = { outcome, records, delivered: Math.max(delivered, records[0]?.number ?? 0) });
  };
  return usePoll(ask, [outcome], { restMs: 500, holds: ({ records }) => held && records.length > 0 });
}

/** Where the panels stand one beneath another, the delivery's may be off the screen. */
function reveal(): void {
  if (matchMedia('(max-width: 700px)').matches) document.getElementById('picked')!.scrollIntoView();
}

export function Activity({ status, hidden }: { status: Status; hidden: boolean }): VNode {
  const [guards, setGuards] = useState(() => matchMedia('(min-width: 1500px) and (min-height: 850px)').matches);
  const chart = usePoll(() => read('chart', { guards }), [guards]).value;
  const [outcome, setOutcome] = useState('');
  const [picked, pick] = useState<DeliveryRecord>();
  /** The message that the form has sent, which is followed rather than the latest. */
  const [sent, setSent] = useState<Sent>();
  const [attended, attention] = useAttention();
  const held = attended || picked !== undefined;
  const latest = useLatest(outcome, status.delivered, held || hidden);
  const records = latest.value?.records ?? [];

  const askAfter = async () => ({ sent, record: sent && (await read('followed', { ticket: sent.ticket })) });
  const followed = usePoll(askAfter, [sent], { restMs: sent && 500 }).value;
  const own = (followed?.sent === sent && followed?.record) || undefined;
  const shown = picked ?? (sent ? own : records[0]);
  const beans = status.modules.find(({ name }) => name === shown?.module)?.beans;
  const follow = (message?: typeof sent): void => {
    pick(undefined);
    setSent(message);
    latest.reload();
    if (message) reveal();
  };

  return (
    <div id="activity" hidden={hidden}>
      <div class="column" style={{ '--beans': sum(status.modules, ({ beans }) => beans.length) || 1 }}>
        <Beans modules={status.modules} />
        <Deliveries
          records={records}
          shown={shown}
          onPick={(record) => {
            pick(record);
            reveal();
          }}
          attention={attention}
          newer={held ? Math.max(status.delivered - (latest.value?.delivered ?? 0), 0) : undefined}
          onFollow={() => follow()}
          outcomes={[...new Set(chart?.states.flatMap((state) => state.outcome ?? []))]}
          onOutcome={setOutcome}
        />
      </div>
      <Machine chart={chart} record={shown} guards={guards} onGuards={setGuards} />
      <div class="column">
        <SendForm modules={status.modules} onSent={follow} />
        <Delivery
          record={shown}
          chart={chart}
          paused={beans?.find(({ name }) => name === shown?.bean)?.paused ?? false}
          following={!picked && !sent}
          awaited={sent?.id}
          onFollow={(on) => (on ? follow() : pick(shown))}
        />
      </div>
    </div>
  );
}
