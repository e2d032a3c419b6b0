import { ROUTE_HEADER } from '../../transport/headers';
import { digest } from '../../store/keys';

/** The header to add when this bean passes on a message with these headers. */
export function routeThrough(
  { module, bean }: { module: string; bean: string },
  headers: Record<string, string>,
): Record<string, string> {
  return { [ROUTE_HEADER]: digest([headers[ROUTE_HEADER] ?? '', module, bean]) };
}
