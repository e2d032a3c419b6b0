import type * as Dagre from '@dagrejs/dagre' with { 'resolution-mode': 'import' };
import type { Arrow, Box, ChartState, Drawing } from './contract';

type Point = Pick<Box, 'x' | 'y'>;

/** Of the page's 12 px monospace font. */
const LETTER = 7.25;
const STATE = { height: 22, padding: 8 };
const LABEL = { height: 14, padding: 4 };
const SPACING = { nodesep: 5, edgesep: 2, ranksep: 18 };
const MARGIN = 2;

interface Layout {
  boxOf(state: string): Box;
  /** Where the arrow passes each row between its ends, and its label. Undefined if it was not laid out. */
  routeOf(arrow: Arrow): { points: Point[]; labelBox: Box | undefined } | undefined;
}

function layOut(states: ChartState[], arrows: Arrow[], withGuards: boolean): Layout {
  // It is CommonJS too, but has types only as an ES module.
  const { Graph, layout } = require('@dagrejs/dagre') as typeof Dagre;
  const graph = new Graph().setGraph({ ...SPACING });
  for (const { name } of states) graph.setNode(name, { ...STATE, width: name.length * LETTER + STATE.padding });
  for (const { from, to, label, exceptional } of arrows) {
    // A state with one way in sits right beneath the state before it.
    const sole = exceptional && arrows.filter((other) => other.to === to).length === 1;
    const room = { width: label.length * LETTER + LABEL.padding, height: LABEL.height, labelpos: 'c' };
    const labelled = withGuards && label && (sole || !exceptional);
    graph.setEdge(from, to, { weight: sole ? 30 : exceptional ? 1 : 8, ...(labelled && room) });
  }
  layout(graph);

  const box = ({ x, y, width, height }: Box): Box => ({ x, y, width, height });
  const boxOf = (state: string): Box => box(graph.node(state) as Box);
  const rows = new Set(states.map(({ name }) => boxOf(name).y));
  return {
    boxOf,
    routeOf({ from, to }) {
      const edge = graph.edge(from, to) as (Box & { points: Point[] }) | undefined;
      if (!edge) return undefined;
      const points = edge.points.slice(1, -1).filter(({ y }) => rows.has(y) || (edge.width && y === edge.y));
      return { points, labelBox: edge.width ? box(edge) : undefined };
    },
  };
}

/** From the edge of one box to the edge of another, running straight through the rows between. */
function pathOf(from: Box, between: Point[], to: Box, labelBox: Box | undefined): string {
  const half = (Math.sign(to.y - from.y || 1) * STATE.height) / 2;
  const points = [
    { x: from.x, y: from.y + half },
    ...between.flatMap(({ x, y }) => (y === labelBox?.y ? [y] : [y - half, y + half]).map((at) => ({ x, y: at }))),
    { x: to.x, y: to.y - half },
  ];
  const spell = (x: number, y: number): string => `${Math.round(x)},${Math.round(y)}`;
  const curves = points.slice(1).map(({ x, y }, index) => {
    const last = points[index]!;
    const middle = (last.y + y) / 2;
    return `C${spell(last.x, middle)} ${spell(x, middle)} ${spell(x, y)}`;
  });
  return `M${spell(from.x, from.y + half)} ${curves.join(' ')}`;
}

/** Where everything in a statechart goes. Room for the guards' labels makes it larger by half. */
export function draw(states: ChartState[], arrows: Arrow[], withGuards = true): Drawing {
  // Most states can fail to the same few, and routing all of those arrows would tear the picture apart.
  const trial = layOut(states, arrows, false);
  const routed = arrows.filter((arrow) => !arrow.exceptional || trial.routeOf(arrow)!.points.length === 0);
  const { boxOf, routeOf } = layOut(states, routed, withGuards);

  const boxes = states.map((state) => ({ ...state, ...boxOf(state.name) }));
  const drawn = arrows.map((arrow) => {
    const { points = [], labelBox } = routeOf(arrow) ?? {};
    const path = pathOf(boxOf(arrow.from), points, boxOf(arrow.to), labelBox);
    return { ...arrow, path, labelBox, routed: routed.includes(arrow) };
  });
  const spans = [
    ...boxes,
    ...drawn.flatMap(({ labelBox }) => labelBox ?? []),
    ...routed.flatMap((arrow) => routeOf(arrow)!.points.map(({ x }) => ({ x, width: 0 }))),
  ];
  const left = Math.min(...spans.map(({ x, width }) => x - width / 2)) - MARGIN;
  const right = Math.max(...spans.map(({ x, width }) => x + width / 2)) + MARGIN;
  const height = Math.max(...boxes.map(({ y }) => y)) + STATE.height / 2 + 2 * MARGIN;
  return { viewBox: [left, -MARGIN, right - left, height].map(Math.round).join(' '), states: boxes, arrows: drawn };
}
