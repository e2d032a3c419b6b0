import { digest, type BeanKey } from '../store/keys';

/** Stands for the beans that have passed a message on, so that copies which went different ways are no duplicates. */
export const ROUTE_HEADER = 'mdb-route';

/** The header to add when this bean passes on a message with these headers. */
export function routeThrough({ module, bean }: BeanKey, headers: Record<string, string>): Record<string, string> {
  return { [ROUTE_HEADER]: digest([headers[ROUTE_HEADER] ?? '', module, bean]) };
}
