import { ROUTE_HEADER } from '../../transport/headers';
import { digest, type BeanKey } from '../../store/legacy/keys';

/** The header to add when this bean passes on a message with these headers. */
export function routeThrough({ module, bean }: BeanKey, headers: Record<string, string>): Record<string, string> {
  return { [ROUTE_HEADER]: digest([headers[ROUTE_HEADER] ?? '', module, bean]) };
}
