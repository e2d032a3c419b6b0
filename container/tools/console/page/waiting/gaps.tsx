import type { VNode } from 'preact';
import type { GapRow, Waiting } from '../../contract';
import { ActionButton } from '../shared/actions';
import { post } from '../shared/api';
import type { Attention } from '../shared/attention';
import { counted, number, range } from '../shared/format';
import { Pager, Panel, Table } from '../shared/widgets';

interface Query {
  search: string;
  offset: number;
}

interface GapsProps {
  module: string;
  found: Waiting | undefined;
  error: string | undefined;
  query: Query;
  onQuery(query: Query): void;
  onSkipped(): void;
  attention: Attention;
}

function Skip({ module, gap, onSkipped }: { module: string; gap: GapRow; onSkipped(): void }): VNode {
  const first = gap.missing[0]!;
  const numbers = counted(first.to - first.from + 1, 'number');
  const question = {
    title: `Skip ${numbers} of ${gap.key}?`,
    text: `${gap.bean} gives up on ${range(first)}, and delivers the messages that wait behind. This cannot be undone.`,
    verb: `Skip ${numbers}`,
    destructive: true,
  };
  const skip = async (): Promise<string> => {
    await post('skip', { module, bean: gap.bean, key: gap.values, ...first }).finally(onSkipped);
    return `Skipped ${range(first)} of ${gap.key}.`;
  };
  return (
    <ActionButton class="danger" question={question} action={skip}>
      Skip
    </ActionButton>
  );
}

function missingOf({ missing, ranges }: GapRow): string {
  return (
    missing.map(range).join(', ') + (ranges > missing.length ? ` and ${number(ranges - missing.length)} more` : '')
  );
}

export function Gaps({ module, found, error, query, onQuery, onSkipped, attention }: GapsProps): VNode {
  const tools = (
    <span class="filters">
      <Pager
        offset={query.offset}
        total={found?.keysWithGaps ?? 0}
        onMove={(offset) => onQuery({ ...query, offset })}
      />
      <input
        type="search"
        aria-label="Filter gaps by key"
        placeholder="Text in the key"
        onInput={(event) => onQuery({ search: event.currentTarget.value.trim(), offset: 0 })}
      />
    </span>
  );
  return (
    <Panel id="gaps" title="Gaps" tools={tools} error={error}>
      <div class="scroll" {...attention}>
        <Table
          rows={found?.gaps ?? []}
          keyOf={({ bean, values }) => JSON.stringify([bean, values])}
          none={query.search ? 'No key with a gap matches.' : 'No sequence number is missing.'}
          columns={[
            { title: 'Key', cell: ({ key }) => <span class="id">{key}</span> },
            { title: 'Bean', cell: ({ bean }) => bean },
            { title: 'Missing', kind: 'text', cell: missingOf },
            { title: 'Dead', kind: 'text', cell: ({ dead }) => dead.join(', ') || null },
            { title: '', kind: 'buttons', cell: (gap) => <Skip module={module} gap={gap} onSkipped={onSkipped} /> },
          ]}
        />
      </div>
    </Panel>
  );
}
