import type { Statement } from '../store/database';

/** Something that is written with the commit and acted on after it, such as the outbox with its sends. */
export interface Participant<Item> {
  /** These run in the same round trip as the COMMIT. */
  statements(items: Item[]): Statement[];
  /** Must not throw. */
  committed(items: Item[]): void;
}

/** Where a write or a send comes from. */
export interface Origin {
  isInside(other: Origin): boolean;
}

export interface Enlisted {
  participant: Participant<unknown>;
  item: unknown;
  /** Set only if a savepoint was open when the item was enlisted. */
  origin: Origin | undefined;
}

export type Participation = [Participant<unknown>, unknown[]];

export function byParticipant(enlisted: Enlisted[]): Participation[] {
  const groups: Participation[] = [];
  for (const { participant, item } of enlisted) {
    const group = groups.find(([known]) => known === participant);
    if (group) group[1].push(item);
    else groups.push([participant, [item]]);
  }
  return groups;
}
