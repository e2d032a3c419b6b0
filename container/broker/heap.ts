/** A binary heap. `order` is as for `Array.prototype.sort`, and the first item in that order is on top. */
export class Heap<Item> {
  private items: Item[] = [];

  constructor(private readonly order: (a: Item, b: Item) => number) {}

  get size(): number {
    return this.items.length;
  }

  get top(): Item | undefined {
    return this.items[0];
  }

  push(item: Item): void {
    const { items } = this;
    let at = items.length;
    for (let parent = (at - 1) >> 1; at > 0 && this.order(item, items[parent]!) < 0; parent = (at - 1) >> 1) {
      items[at] = items[parent]!;
      at = parent;
    }
    items[at] = item;
  }

  pop(): void {
    const { items } = this;
    const last = items.pop()!;
    if (items.length === 0) return;
    let at = 0;
    for (let child = 1; child < items.length; child = 2 * at + 1) {
      if (child + 1 < items.length && this.order(items[child + 1]!, items[child]!) < 0) child++;
      if (this.order(last, items[child]!) <= 0) break;
      items[at] = items[child]!;
      at = child;
    }
    items[at] = last;
  }

  /** Keeps one of each item that passes. */
  retain(passes: (item: Item) => boolean): void {
    this.items = [...new Set(this.items.filter(passes))].sort(this.order);
  }
}
