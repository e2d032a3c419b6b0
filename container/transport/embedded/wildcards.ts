import { ProtocolError, quote } from './frames';

/** Matching costs the parts of the pattern times those of the name. */
const MAX_PARTS = 100;

export type Wildcard = (destination: string) => boolean;

/** `#` is RabbitMQ's and Artemis's spelling, and `>` is ActiveMQ's. */
const isAnyParts = (part: string | undefined): boolean => part === '#' || part === '>';

export function hasWildcard(destination: string): boolean {
  return /^\/(queue|topic)\/(.*\.)?[*#>](\.|$)/s.test(destination);
}

/** Which destinations a name such as `/topic/shop.*` stands for. */
export function wildcardOf(pattern: string): Wildcard {
  const kind = pattern.slice(0, '/queue/'.length);
  const parts = pattern.slice(kind.length).split('.');
  if (parts.length > MAX_PARTS) throw new ProtocolError(`The wildcard ${quote(pattern)} has over ${MAX_PARTS} parts`);

  /** Adds the places that are reached by matching nothing. */
  const widened = (places: number[]): Set<number> => {
    const all = new Set(places);
    for (const place of all) if (isAnyParts(parts[place])) all.add(place + 1);
    return all;
  };
  const next = (place: number, word: string): number[] => {
    if (isAnyParts(parts[place])) return [place];
    return parts[place] === '*' || parts[place] === word ? [place + 1] : [];
  };
  return (destination) => {
    if (!destination.startsWith(kind)) return false;
    let places = widened([0]);
    for (const word of destination.slice(kind.length).split('.')) {
      places = widened([...places].flatMap((place) => next(place, word)));
    }
    return places.has(parts.length);
  };
}
