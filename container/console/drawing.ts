import { arrange, type Slot } from './layers';
import type { Arrow, ChartState } from './statechart';

/** By its centre. */
export interface Box {
  x: number;
  y: number;
  width: number;
  height: number;
}

export interface Drawing {
  viewBox: string;
  states: (ChartState & Box)[];
  arrows: (Arrow & { path: string; labelBox: Box | undefined })[];
}

type Point = [x: number, y: number];
type Curve = [Point, Point, Point, Point];

const STATE = { height: 26, letter: 7.4, padding: 16 };
const LABEL = { height: 13, letter: 5.9 };
const MARGIN = 8;

export function overlap(a: Box, b: Box): boolean {
  return Math.abs(a.x - b.x) * 2 < a.width + b.width && Math.abs(a.y - b.y) * 2 < a.height + b.height;
}

function pointOn([a, b, c, d]: Curve, t: number): Point {
  const along = (axis: 0 | 1): number =>
    (1 - t) ** 3 * a[axis] + 3 * (1 - t) ** 2 * t * b[axis] + 3 * (1 - t) * t ** 2 * c[axis] + t ** 3 * d[axis];
  return [along(0), along(1)];
}

function descent([x1, y1]: Point, [x2, y2]: Point): Curve {
  const middle = (y1 + y2) / 2;
  return [
    [x1, y1],
    [x1, middle],
    [x2, middle],
    [x2, y2],
  ];
}

/** An arrow that leads back up goes round the outside of its target. */
function ascent(from: Box, to: Box): Curve {
  const side = from.x < to.x ? -1 : 1;
  const start: Point = [from.x + (side * from.width) / 3, from.y - from.height / 2];
  const end: Point = [to.x + (side * to.width) / 2, to.y];
  return [start, [start[0], start[1] - 20], [end[0] + side * 30, end[1]], end];
}

function pathOf(curves: Curve[]): string {
  const spell = (points: Point[]): string => points.map((point) => point.map(Math.round).join(',')).join(' ');
  return curves.map(([start, ...rest], index) => `${index ? 'L' : 'M'}${spell([start])} C${spell(rest)}`).join(' ');
}

/** The first spot on the curve that is free. Only an arrow's first curve is its own; later ones are shared. */
function placeLabel(label: string, curve: Curve, taken: Box[]): Box {
  const wide = Math.abs(curve[0][0] - curve[3][0]) > 120;
  const stops = wide ? [0.8, 0.7, 0.6, 0.5, 0.9, 0.4, 0.3] : [0.5, 0.7, 0.3, 0.8, 0.2];
  const width = label.length * LABEL.letter + 4;
  const spots = [0, 0.45, -0.45].flatMap((shift) =>
    stops.map((t) => pointOn(curve, t)).map(([x, y]) => ({ x: x + shift * width, y, width, height: LABEL.height })),
  );
  return spots.find((spot) => !taken.some((box) => overlap(spot, box))) ?? spots[0]!;
}

/** Where everything in a statechart goes. */
export function draw(states: ChartState[], arrows: Arrow[]): Drawing {
  const widths = new Map(states.map(({ name }) => [name, name.length * STATE.letter + STATE.padding]));
  const { layers, routes } = arrange(widths, arrows);

  const ys = [0];
  for (const index of layers.keys()) {
    const labelled = [...routes].filter(
      ([arrow, [from]]) => from!.layer === index && arrow.label && !arrow.exceptional,
    );
    ys.push(ys[index]! + STATE.height + Math.min(22 + labelled.length * 8, 74));
  }
  const slots = layers.flat();
  const boxes = states.map((state) => {
    const { x, layer, width } = slots.find((slot) => slot.state === state.name && !slot.lane)!;
    return { ...state, x, y: ys[layer]!, width, height: STATE.height };
  });
  const boxOf = (state: string): Box => boxes.find(({ name }) => name === state)!;
  const edge = ({ x, layer }: Slot, side: 1 | -1): Point => [x, ys[layer]! + (side * STATE.height) / 2];

  const placed: Drawing['arrows'] = [];
  for (const arrow of arrows.toSorted((a, b) => Number(a.exceptional) - Number(b.exceptional))) {
    const route = routes.get(arrow);
    const curves = route
      ? route.slice(1).map((slot, index) => descent(edge(route[index]!, 1), edge(slot, -1)))
      : [ascent(boxOf(arrow.from), boxOf(arrow.to))];
    // An exceptional arrow shows its label only with the others from its state.
    const beside = placed.filter((other) => !other.exceptional || other.from === arrow.from);
    const taken = [...boxes, ...beside.flatMap(({ labelBox }) => labelBox ?? [])];
    const labelBox = arrow.label ? placeLabel(arrow.label, curves[0]!, taken) : undefined;
    placed.push({ ...arrow, path: pathOf(curves), labelBox });
  }

  const spans = [...slots, ...placed.flatMap(({ labelBox }) => labelBox ?? [])];
  const left = Math.min(...spans.map(({ x, width }) => x - width / 2)) - MARGIN;
  const right = Math.max(...spans.map(({ x, width }) => x + width / 2)) + MARGIN;
  const top = -STATE.height / 2 - MARGIN;
  const viewBox = [left, top, right - left, ys.at(-2)! - 2 * top].map(Math.round).join(' ');
  return { viewBox, states: boxes, arrows: placed.reverse() };
}
