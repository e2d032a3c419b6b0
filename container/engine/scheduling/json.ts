import { MdbError } from '../../../beans/errors';
import { isSettings } from '../../../descriptors/layer';

const MAX_DEPTH = 100;

function kindOf(value: unknown): string {
  if (typeof value === 'number' || value === undefined) return String(value);
  return `a ${typeof value === 'object' ? (value?.constructor?.name ?? 'object') : typeof value}`;
}

/** As `JSON.stringify`, but refuses whatever would come back changed. A property that is undefined is left out. */
export function exactJson(value: unknown, name: string, longest: number): string {
  const refuse = (problem: string): never => {
    throw new MdbError('MDB_BAD_ARGUMENT', problem);
  };
  // Counted on the way, since a small value that holds one object many times over can have a huge text.
  let room = longest;
  const tooLong = (): never => refuse(`${name} is longer than ${longest} bytes as JSON; store it, and pass its id`);
  const check = (item: unknown, path: string, depth: number): void => {
    if ((room -= typeof item === 'string' ? item.length + 1 : 1) < 0) tooLong();
    if (item === null || typeof item === 'string' || typeof item === 'boolean' || Number.isFinite(item)) return;
    if (depth === MAX_DEPTH)
      refuse(`${name} contains itself, or is nested more than ${MAX_DEPTH} deep; pass flatter data`);
    if (Array.isArray(item)) {
      for (const [index, element] of item.entries()) check(element, `${path}[${index}]`, depth + 1);
    } else if (isSettings(item)) {
      for (const [key, member] of Object.entries(item))
        if (member !== undefined) check(member, `${path}.${key}`, depth + 1);
    } else {
      const remedy = 'pass text, finite numbers, booleans, null, lists and plain objects';
      refuse(`${name}${path.slice(0, 200)} is ${kindOf(item)}, which JSON cannot carry; ${remedy}`);
    }
  };
  check(value, '', 0);
  const json = JSON.stringify(value);
  return Buffer.byteLength(json) > longest ? tooLong() : json;
}
