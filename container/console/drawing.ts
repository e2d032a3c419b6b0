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

/** A free spot on `curve`, near its end, that hides little of the `others`. */
function placeLabel(label: string, curve: Curve, taken: Box[], others: Curve[]): Box {
  const width = label.length * LABEL.letter + 4;
  const dots = others.flatMap((other) =>
    Array.from({ length: 41 }, (_, step) => pointOn(other, step / 40)).map(([x, y]) => ({ x, y, width: 2, height: 2 })),
  );
  const spots = [0, 0.3, -0.3, 0.5, -0.5].flatMap((shift) =>
    [0.84, 0.76, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2].map((t) => {
      const [x, y] = pointOn(curve, t);
      const box = { x: x + shift * width, y, width, height: LABEL.height };
      const covered = (boxes: Box[]): number => boxes.filter((other) => overlap(box, other)).length;
      return { box, cost: covered(taken) * 1000 + covered(dots) + Math.abs(shift) * 12 - t * 60 };
    }),
  );
  return spots.reduce((best, spot) => (spot.cost < best.cost ? spot : best)).box;
}

/** Where everything in a statechart goes. */
export function draw(states: ChartState[], arrows: Arrow[]): Drawing {
  const widths = new Map(states.map(({ name }) => [name, name.length * STATE.letter + STATE.padding]));
  const { layers, routes } = arrange(widths, arrows);

  const ys = [0];
  for (const index of layers.keys()) {
    const leaving = arrows.filter((arrow) => !arrow.exceptional && routes.get(arrow)?.[0]!.layer === index);
    const labelled = leaving.filter(({ label }) => label);
    ys.push(ys[index]! + STATE.height + Math.min(16 + leaving.length * 4 + labelled.length * 9, 92));
  }
  const slots = layers.flat();
  const boxes = states.map((state) => {
    const { x, layer, width } = slots.find((slot) => slot.state === state.name && !slot.lane)!;
    return { ...state, x, y: ys[layer]!, width, height: STATE.height };
  });
  const boxOf = (state: string): Box => boxes.find(({ name }) => name === state)!;
  const edge = ({ x, layer }: Slot, side: 1 | -1): Point => [x, ys[layer]! + (side * STATE.height) / 2];

  const curvesOf = (arrow: Arrow): Curve[] => {
    const route = routes.get(arrow);
    if (!route) return [ascent(boxOf(arrow.from), boxOf(arrow.to))];
    return route.slice(1).map((slot, index) => descent(edge(route[index]!, 1), edge(slot, -1)));
  };

  const withArrowheads = boxes.map((box) => ({ ...box, height: box.height + 12 }));
  const placed: Drawing['arrows'] = [];
  // Labels choose their spots in turn: those always shown first, and among them those right above their target.
  const turn = (arrow: Arrow): number => (arrow.exceptional ? 2 : Number(curvesOf(arrow).length > 1));
  for (const arrow of arrows.toSorted((a, b) => turn(a) - turn(b))) {
    const curves = curvesOf(arrow);
    const siblings = arrows.filter((other) => other !== arrow && other.from === arrow.from);
    const others = siblings
      .filter((other) => arrow.exceptional || !other.exceptional)
      .map((other) => curvesOf(other)[0]!);
    // An exceptional arrow shows its label only with the others from its state.
    const beside = placed.filter((other) => !other.exceptional || other.from === arrow.from);
    const taken = [...withArrowheads, ...beside.flatMap(({ labelBox }) => labelBox ?? [])];
    // Past its first curve an arrow shares a lane, so only one with no solid rival is labelled at its head.
    const rivals = arrows.filter((other) => other !== arrow && other.to === arrow.to && !other.exceptional);
    const labelled = curves.at(arrow.exceptional || rivals.length > 0 ? 0 : -1)!;
    const labelBox = arrow.label ? placeLabel(arrow.label, labelled, taken, others) : undefined;
    placed.push({ ...arrow, path: pathOf(curves), labelBox });
  }

  const spans = [...slots, ...placed.flatMap(({ labelBox }) => labelBox ?? [])];
  const left = Math.min(...spans.map(({ x, width }) => x - width / 2)) - MARGIN;
  const right = Math.max(...spans.map(({ x, width }) => x + width / 2)) + MARGIN;
  const top = -STATE.height / 2 - MARGIN;
  const viewBox = [left, top, right - left, ys.at(-2)! - 2 * top].map(Math.round).join(' ');
  return { viewBox, states: boxes, arrows: placed.reverse() };
}
