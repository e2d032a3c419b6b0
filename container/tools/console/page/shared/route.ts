import { useEffect, useState } from 'preact/hooks';

const VIEWS = ['activity', 'dead', 'waiting', 'scheduled', 'history'] as const;

/** Kept in the address, so that a view or a search can be bookmarked and passed on. */
export interface Route {
  view: (typeof VIEWS)[number];
  query: string;
  module: string;
}

export function linkTo(view: Route['view'], query = '', module = currentRoute().module): string {
  const search = new URLSearchParams({ ...(query && { q: query }), ...(module && { module }) }).toString();
  return `#${view}${search && `?${search}`}`;
}

function currentRoute(): Route {
  const [name, search] = location.hash.slice(1).split('?');
  const { q: query = '', module = '' } = Object.fromEntries(new URLSearchParams(search));
  return { view: VIEWS.find((view) => view === name) ?? 'activity', query, module };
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
