import type { VNode } from 'preact';
import type { ScheduledRow } from '../contract';
import { read } from './shared/api';
import { duration } from './shared/format';
import { usePoll } from './shared/poll';
import { Badge, Panel, Table, Time } from './shared/widgets';

const KINDS = { schedule: 'schedule', timer: 'timer', send: 'delayed send' };

function Due({ row: { nextAt }, now }: { row: ScheduledRow; now: number }): VNode {
  return (
    <>
      <Time at={nextAt} />, {nextAt > now ? `in ${duration(nextAt - now)}` : `due for ${duration(now - nextAt)}`}
    </>
  );
}

export function Scheduled({ module, now }: { module: string; now: number }): VNode {
  const { value, error } = usePoll(() => read('scheduled', { module }), [], { restMs: 1000 });
  const more = value?.more && <small>The soonest {value.rows.length}. mdb timers lists more.</small>;
  return (
    <div class="sheet scroll">
      <Panel id="scheduled" title="Schedules, timers and delayed sends" tools={more} error={error}>
        {value && (
          <Table
            rows={value.rows}
            none="Nothing is scheduled."
            columns={[
              { title: 'Key', cell: ({ key }) => <span class="id">{key}</span> },
              { title: 'Kind', cell: ({ kind }) => <Badge tone="later">{KINDS[kind]}</Badge> },
              { title: 'Bean', cell: ({ bean }) => bean },
              { title: 'Next', cell: (row) => <Due row={row} now={now} /> },
              { title: 'Repeats', kind: 'text', cell: ({ repeats }) => repeats },
              {
                title: 'Details',
                kind: 'text',
                cell: ({ destination, info }) => (destination ? `to ${destination}` : info),
              },
            ]}
          />
        )}
      </Panel>
    </div>
  );
}
