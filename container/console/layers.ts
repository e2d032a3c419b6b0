import type { Arrow } from './statechart';

/** A state, or the lane in which every arrow to that state passes a layer above it. */
export interface Slot {
  state: string;
  lane: boolean;
  layer: number;
  width: number;
  x: number;
}

interface Link {
  upper: Slot;
  lower: Slot;
  weight: number;
}

export interface Layering {
  layers: Slot[][];
  /** The slots that each arrow joins. An arrow that leads back up has none. */
  routes: Map<Arrow, Slot[]>;
}

const GAP = { least: 10, most: 64 };
const LANE_WIDTH = 4;
const ORDERINGS = 16;
const RELAXATIONS = 150;

/** Each state's longest distance from the first, and the arrows that close a cycle. */
function rank(names: string[], arrows: Arrow[]): { depth: Map<string, number>; forward: Arrow[] } {
  const forward: Arrow[] = [];
  const finished: string[] = [];
  const visit = (name: string, path: string[]): void => {
    if (finished.includes(name)) return;
    for (const arrow of arrows.filter(({ from, to }) => from === name && to !== name && !path.includes(to))) {
      forward.push(arrow);
      visit(arrow.to, [...path, name]);
    }
    finished.unshift(name);
  };
  for (const name of names) visit(name, []);
  const depth = new Map<string, number>();
  for (const name of finished) {
    depth.set(name, Math.max(0, ...forward.filter(({ to }) => to === name).map(({ from }) => depth.get(from)! + 1)));
  }
  return { depth, forward };
}

function crossings(links: Link[]): number {
  let total = 0;
  for (const a of links) {
    for (const b of links) {
      if (a.upper.x < b.upper.x && a.lower.x > b.lower.x && a.upper.layer === b.upper.layer)
        total += a.weight * b.weight;
    }
  }
  return total;
}

function pull(slot: Slot, links: Link[], stiffness: (link: Link) => number): { x: number; weight: number } {
  let [sum, weight] = [slot.x * 0.01, 0.01];
  for (const link of links) {
    const other = link.upper === slot ? link.lower : link.lower === slot ? link.upper : undefined;
    if (other) [sum, weight] = [sum + other.x * stiffness(link), weight + stiffness(link)];
  }
  return { x: sum / weight, weight };
}

/** Sweeps each layer into the order of its neighbours, from several starts, and keeps the order that crosses least. */
function untangle(layers: Slot[][], links: Link[]): void {
  const number = (layer: Slot[]): void => layer.forEach((slot, index) => (slot.x = (index + 0.5) / layer.length));
  const above = layers.map((_, index) => links.filter(({ lower }) => lower.layer === index));
  const below = layers.map((_, index) => links.filter(({ upper }) => upper.layer === index));
  const sweep = (index: number, towards: Link[]): void => {
    const wanted = new Map(layers[index]!.map((slot) => [slot, pull(slot, towards, ({ weight }) => weight).x]));
    number(layers[index]!.sort((a, b) => wanted.get(a)! - wanted.get(b)!));
  };
  let best = { cost: Infinity, layers };
  // Seeded, so that the chart is the same every time.
  let seed = 1;
  for (let start = 0; start < ORDERINGS; start++) {
    for (const slot of layers.flat()) slot.x = seed = (seed * 48271) % 2147483647;
    for (const layer of layers) number(layer.sort((a, b) => a.x - b.x));
    for (let round = 0; round < 4; round++) {
      for (let index = layers.length - 1; index >= 0; index--) sweep(index, below[index]!);
      for (let index = 0; index < layers.length; index++) sweep(index, above[index]!);
      const cost = below.reduce((sum, between) => sum + crossings(between), 0);
      if (cost < best.cost) best = { cost, layers: layers.map((layer) => [...layer]) };
    }
  }
  layers.splice(0, layers.length, ...best.layers);
}

function breadth(layer: Slot[]): number {
  return layer.reduce((sum, { width }) => sum + width + GAP.least, 0);
}

/** Moves a layer's slots as near to their neighbours as their order allows: those that collide move as a block. */
function relax(layer: Slot[], links: Link[], room: number): void {
  const gap = Math.min(GAP.least + Math.max(room - breadth(layer), 0) / Math.max(layer.length - 1, 1), GAP.most);
  const stiffness = ({ upper, lower, weight }: Link): number => (upper.lane && lower.lane ? 30 : weight);
  const blocks: { members: [Slot, number][]; x: number; weight: number }[] = [];
  let edge = 0;
  for (const slot of layer) {
    const offset = edge + slot.width / 2;
    edge += slot.width + gap;
    const { x, weight } = pull(slot, links, stiffness);
    let block = { members: [[slot, offset]] as [Slot, number][], x: x - offset, weight };
    while (blocks.length > 0 && blocks.at(-1)!.x > block.x) {
      const left = blocks.pop()!;
      const total = left.weight + block.weight;
      const mean = (left.x * left.weight + block.x * block.weight) / total;
      block = { members: [...left.members, ...block.members], x: mean, weight: total };
    }
    blocks.push(block);
  }
  for (const { members, x } of blocks) for (const [slot, offset] of members) slot.x = x + offset;
}

/** Lines up each stretch of a lane that has the room, top to bottom. */
function straighten(lane: Slot[], layers: Slot[][]): void {
  let stretch = { slots: [] as Slot[], from: -Infinity, to: Infinity };
  const settle = (): void => {
    const { slots, from, to } = stretch;
    const x = Math.min(Math.max(slots.at(-1)!.x, from), to);
    for (const slot of slots) slot.x = x;
  };
  for (const slot of lane) {
    const layer = layers[slot.layer]!;
    const [left, right] = [layer[layer.indexOf(slot) - 1], layer[layer.indexOf(slot) + 1]];
    const from = left ? Math.min(slot.x, left.x + left.width / 2 + GAP.least * 2) : -Infinity;
    const to = right ? Math.max(slot.x, right.x - right.width / 2 - GAP.least * 2) : Infinity;
    if (from > stretch.to || to < stretch.from) {
      settle();
      stretch = { slots: [], from, to };
    }
    stretch = { slots: [...stretch.slots, slot], from: Math.max(from, stretch.from), to: Math.min(to, stretch.to) };
  }
  if (lane.length > 0) settle();
}

/** A layered drawing, top to bottom. Sharing lanes is what keeps sixty arrows legible. */
export function arrange(widths: Map<string, number>, arrows: Arrow[]): Layering {
  const { depth, forward } = rank([...widths.keys()], arrows);
  const layers: Slot[][] = Array.from({ length: Math.max(...depth.values()) + 1 }, () => []);
  const slotAt = (state: string, layer: number): Slot => {
    const found = layers[layer]!.find((slot) => slot.state === state);
    if (found) return found;
    const lane = layer !== depth.get(state);
    const slot = { state, lane, layer, width: lane ? LANE_WIDTH : widths.get(state)!, x: 0 };
    layers[layer]!.push(slot);
    return slot;
  };
  for (const [state, layer] of depth) slotAt(state, layer);

  const links: Link[] = [];
  const routes = new Map<Arrow, Slot[]>();
  for (const arrow of forward) {
    const route = [slotAt(arrow.from, depth.get(arrow.from)!)];
    for (let layer = route[0]!.layer + 1; layer <= depth.get(arrow.to)!; layer++) {
      const [upper, lower, weight] = [route.at(-1)!, slotAt(arrow.to, layer), arrow.exceptional ? 1 : 5];
      const shared = links.find((link) => link.upper === upper && link.lower === lower);
      if (shared) shared.weight = Math.max(shared.weight, weight);
      else links.push({ upper, lower, weight });
      route.push(lower);
    }
    routes.set(arrow, route);
  }

  untangle(layers, links);
  const near = layers.map((_, index) => links.filter(({ upper, lower }) => [upper.layer, lower.layer].includes(index)));
  // The widest layer sets the width, and the others spread out into it.
  const room = Math.max(...layers.map(breadth)) * 0.8;
  for (let round = 0; round < RELAXATIONS; round++) layers.forEach((layer, index) => relax(layer, near[index]!, room));
  const lanes = [...widths.keys()].map((name) => layers.flat().filter(({ state, lane }) => lane && state === name));
  // Twice, since a lane that has moved leaves room for its neighbour.
  for (const lane of [...lanes, ...lanes]) straighten(lane, layers);
  return { layers, routes };
}
