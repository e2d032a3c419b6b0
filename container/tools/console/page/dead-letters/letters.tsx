import type { VNode } from 'preact';
import type { DeadRow, Fate } from '../../contract';
import { ActionButton } from '../shared/actions';
import { Badge, MessageLink, Table, Time, type Column } from '../shared/widgets';
import { discarding } from './questions';
import { FateBadge } from './replays';

interface LettersProps {
  letters: DeadRow[];
  unsure: boolean;
  none: string;
  ticked: ReadonlySet<string>;
  onTick(keys: ReadonlySet<string>): void;
  handled: ReadonlyMap<string, 'replayed' | 'discarded'>;
  fates: ReadonlyMap<string, Fate>;
  onInspect(letter: DeadRow): void;
  onChange(verb: 'replay' | 'discard', key: string): Promise<string>;
}

export function Letters(props: LettersProps): VNode {
  const { letters, unsure, none, ticked, onTick, handled, fates, onInspect, onChange } = props;
  const gone = (key: string): boolean =>
    handled.get(key) === 'discarded' || (handled.has(key) && fates.get(key)?.state !== 'dead');
  const tick = (label: string, keys: string[]): VNode => (
    <input
      type="checkbox"
      aria-label={label}
      disabled={keys.every(gone)}
      checked={keys.every((key) => ticked.has(key))}
      onChange={({ currentTarget: { checked } }) =>
        onTick(new Set(checked ? [...ticked, ...keys] : [...ticked].filter((key) => !keys.includes(key))))
      }
    />
  );
  const result = (key: string): VNode | undefined => {
    const fate = fates.get(key);
    if (handled.get(key) === 'discarded') return <Badge tone="neutral">discarded</Badge>;
    return handled.has(key) || fate?.state === 'dead' ? <FateBadge fate={fate} /> : undefined;
  };

  const columns: Column<DeadRow>[] = [
    {
      title: 'Select',
      kind: 'select',
      head: tick(
        'Select this page',
        letters.map(({ key }) => key).filter((key) => !gone(key)),
      ),
      cell: ({ key, messageId }) => tick(`Select ${messageId ?? key}`, [key]),
    },
    { title: 'Message', cell: ({ messageId }) => <MessageLink id={messageId} /> },
    { title: 'Bean', cell: ({ bean }) => bean },
    { title: 'Died', cell: ({ diedAt }) => <Time at={diedAt} /> },
    { title: 'Tries', cell: ({ deliveryCount }) => deliveryCount },
    {
      title: 'Reason',
      kind: 'text',
      cell: ({ key, reason }) => (
        <span class="line" title={reason}>
          {result(key)} {(fates.get(key)?.state === 'dead' && fates.get(key)!.reason) || reason}
        </span>
      ),
    },
    {
      title: '',
      kind: 'buttons',
      cell: (letter) => (
        <>
          <button aria-disabled={gone(letter.key)} onClick={() => gone(letter.key) || onInspect(letter)}>
            Inspect
          </button>
          <ActionButton disabled={gone(letter.key)} action={() => onChange('replay', letter.key)}>
            Replay
          </ActionButton>
          <ActionButton
            class="danger"
            disabled={gone(letter.key)}
            question={discarding(1, letter.reason)}
            action={() => onChange('discard', letter.key)}
          >
            Discard
          </ActionButton>
        </>
      ),
    },
  ];
  return <Table rows={letters} unsure={unsure} columns={columns} keyOf={({ key }) => key} none={none} />;
}
