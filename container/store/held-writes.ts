import type { Writable } from 'node:stream';
import { atEndOfTurn } from '../util/clock';

const held: Writable[] = [];

function uncorkAll(): void {
  for (const socket of held.splice(0)) socket.uncork();
}

/**
 * Buffers a socket's writes until the end of this event-loop turn. Each write wakes a server process, which on a shared
 * machine takes the core, so one burst is cheaper than many small writes.
 */
export function holdWrites(socket: Writable): void {
  socket.cork();
  if (held.push(socket) === 1) atEndOfTurn(uncorkAll);
}
