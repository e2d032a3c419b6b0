export class Unlisted extends Error {}

export function priceOf(item: string): number {
  return item.length;
}
