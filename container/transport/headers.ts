/** The id that receivers recognise a message by. */
export const ID_HEADER = 'mdb-id';
/** How often a message has been passed on, which bounds a loop. */
export const HOP_HEADER = 'mdb-hop';
/** Counts the sends of a bean to itself under new ids. Unlike the hop, it is not part of a message's identity. */
export const LOOP_HEADER = 'mdb-loop';
/** A hash of the beans that have passed a message on, so that copies which took different routes are not duplicates. */
export const ROUTE_HEADER = 'mdb-route';
/** Messages with the same value are handled in order. */
export const GROUP_HEADER = 'JMSXGroupID';

/** Whether these are a received message's headers, among which are some that the broker will set afresh. */
export function isCopied({ destination, persistent, 'message-id': id }: Record<string, unknown>): boolean {
  return typeof destination === 'string' && (destination.startsWith('/') || (id ?? persistent) !== undefined);
}

/** The container sets the other `mdb-` headers itself, so their values must never make a send fail. */
export function isChosenBySender(name: string): boolean {
  return name === ID_HEADER || !name.startsWith('mdb-');
}
