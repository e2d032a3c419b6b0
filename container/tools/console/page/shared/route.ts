import { useEffect, useState } from 'preact/hooks';

const VIEWS = ['activity', 'containers', 'dead', 'waiting', 'scheduled', 'history'] as const;

/** `q` is what is searched for. A view may have others. */
export type Params = Partial<Record<string, string>>;

/** Kept in the address, so that a view with its filters outlasts Back and a reload, and can be passed on. */
export interface Route {
  view: (typeof VIEWS)[number];
  params: Params;
}

export function linkTo(view: Route['view'], params: Params = {}): string {
  const given = Object.entries({ module: currentRoute().params.module, ...params });
  const search = new URLSearchParams(given.filter((entry): entry is [string, string] => Boolean(entry[1]))).toString();
  // Without the slash, the browser would scroll to a panel that has the view's name as its id.
  return `#/${view}${search && `?${search}`}`;
}

/** Changes the present view's parameters, without adding a step for Back to take. */
export function refine(changes: Params): void {
  const { view, params } = currentRoute();
  location.replace(linkTo(view, { ...params, ...changes }));
}

export function offsetIn(parameter: string | undefined): number {
  return Math.max(Math.trunc(Number(parameter)) || 0, 0);
}

function currentRoute(): Route {
  const [name, search] = location.hash.replace(/^#\/?/, '').split('?');
  const view = VIEWS.find((each) => each === name) ?? 'activity';
  return { view, params: Object.fromEntries(new URLSearchParams(search)) };
}

export function useRoute(): Route {
  const [route, setRoute] = useState(currentRoute);
  useEffect(() => {
    const follow = (): void => setRoute(currentRoute());
    addEventListener('hashchange', follow);
    return () => removeEventListener('hashchange', follow);
  }, []);
  return route;
}
