import { headersAfter } from '../../transport/conversation';
import { carryTrace } from '../../components/sending/trace-context';
import type { Scope } from '../../transactions/scope';
import { propagated } from '../../components/sending/lineage';

/** What a timer or an asynchronous call takes from the work that makes it, as a send would. */
export function inheritedHeaders({ call }: Scope, propagate: string[]): Record<string, string> {
  const headers = { ...propagated(propagate, call.causes), ...(call.cause && headersAfter(call.cause)) };
  carryTrace(headers);
  return headers;
}
