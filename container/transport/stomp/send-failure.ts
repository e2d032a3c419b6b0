import { MdbError } from '../../../beans/errors';
import { type ConnectionEnded, describe } from './connection';
import type { Link } from './link';

export function unavailable(link: Link, cause: unknown): MdbError {
  const message = `No connection to the broker at ${link.health().address} (${describe(cause)})`;
  return new MdbError('MDB_BROKER_UNAVAILABLE', message, { cause });
}

/** Blames the destination unless the broker is gone: RabbitMQ answers a send to a full queue by closing, with no ERROR. */
export async function sendFailure(link: Link, destination: string, cause: ConnectionEnded): Promise<MdbError> {
  if (cause.how !== 'refused' && !(await link.answers())) return unavailable(link, cause);
  const remedy = cause.how === 'refused' ? link.profile.remedyFor?.(cause.message) : 'The destination may be full.';
  const message = `The broker did not accept a message for ${destination} (${cause.message}). ${remedy ?? ''}`;
  return new MdbError('MDB_SEND_REFUSED', message.trim(), { cause });
}
