import type { Headers } from '../frame';
import { unsupported } from './profile';

const BOOLEAN = /^(true|false)$/i;
const NUMBER = /^\d+$/;

const CONSUMER_OPTIONS = new Map([
  ['dispatchAsync', BOOLEAN],
  ['exclusive', BOOLEAN],
  ['maximumPendingMessageLimit', NUMBER],
  ['noLocal', BOOLEAN],
  ['prefetchSize', NUMBER],
  ['priority', NUMBER],
  ['retroactive', BOOLEAN],
]);

/** ActiveMQ's Java client reads options after the name, as in `/queue/ledger?consumer.exclusive=true`. */
export function withoutOptions(destination: string): string {
  return destination.includes('?') ? destination.replace(/\?(consumer|producer)\..*/s, '') : destination;
}

/** By their names without `consumer.`. The broker would ignore them in silence. */
export function consumerOptions(destination: string): Headers {
  const query = new URLSearchParams(destination.slice(withoutOptions(destination).length));
  const options: Headers = {};
  for (const [key, value] of query) {
    if (!key.startsWith('consumer.')) continue;
    const name = key.slice('consumer.'.length);
    if (!CONSUMER_OPTIONS.get(name)?.test(value.trim())) {
      const known = [...CONSUMER_OPTIONS.keys()].join(', ');
      throw unsupported(`The option ${key}=${value} of ${destination} cannot be honoured. The options are ${known}.`);
    }
    options[name] = value.trim().toLowerCase();
  }
  return options;
}
