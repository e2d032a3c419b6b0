import { badge, byId, html, show, svg } from './dom.mjs';

const HINT = 'Point at a state to see what it does and where it can lead.';

let chart;
let record;
let pointed;

function marker(id) {
  const geometry = { viewBox: '0 0 8 8', refX: 7, refY: 4, markerWidth: 8, markerHeight: 8 };
  return svg(
    'marker',
    { id, ...geometry, markerUnits: 'userSpaceOnUse', orient: 'auto' },
    svg('path', { d: 'M0,0.5 L8,4 L0,7.5 z' }),
  );
}

function rectangle({ x, y, width, height }, rx) {
  return svg('rect', { x: x - width / 2, y: y - height / 2, width, height, rx });
}

function stateNode(state) {
  const point = (name) => () => {
    pointed = name;
    render();
  };
  const handlers = {
    onmouseenter: point(state.name),
    onfocus: point(state.name),
    onmouseleave: point(),
    onblur: point(),
  };
  return svg(
    'g',
    { class: 'state', 'data-state': state.name, 'data-kind': state.outcome, tabindex: 0, ...handlers },
    svg('title', {}, state.description),
    rectangle(state, state.final ? state.height / 2 : 5),
    svg('text', { x: state.x, y: state.y }, state.name),
  );
}

function help() {
  const state = chart.states.find(({ name }) => name === pointed);
  if (!state) return html('p', { class: 'empty' }, HINT);
  const ways = chart.transitions
    .filter(({ from }) => from === pointed)
    .map(({ event, guard, to }) => html('span', { class: 'way' }, `${event}${guard ? ` [${guard}]` : ''} → ${to}`));
  return [
    html('p', {}, html('b', {}, state.name), ' ', state.description, ' ', state.outcome && badge(state.outcome)),
    html('p', {}, ways),
  ];
}

function render() {
  const path = record?.steps.map(({ state }) => state) ?? [];
  const arrows = chart.arrows
    .map((arrow) => {
      const taken = path.some((state, index) => state === arrow.from && path[index + 1] === arrow.to);
      const emphasis = arrow.from === pointed ? 'pointed' : taken ? 'taken' : '';
      return { ...arrow, emphasis, class: `${emphasis} ${arrow.exceptional ? 'exceptional' : ''}` };
    })
    // Arrows share lanes, so those that matter are drawn last.
    .sort((a, b) => Boolean(a.emphasis) - Boolean(b.emphasis));
  show(
    byId('arrows'),
    arrows.map((arrow) =>
      svg('path', { class: arrow.class, d: arrow.path, 'data-arrow': `${arrow.from} ${arrow.to}` }),
    ),
  );
  show(
    byId('labels'),
    arrows
      .filter(({ label, exceptional, emphasis }) => label && (emphasis || !exceptional))
      .map(({ label, labelBox: box, emphasis }) =>
        svg('g', { class: emphasis }, rectangle(box, 3), svg('text', { x: box.x, y: box.y }, label)),
      ),
  );
  for (const node of byId('states').children) node.classList.toggle('taken', path.includes(node.dataset.state));
  show(byId('state-help'), help());
}

export function drawChart(drawing) {
  chart = drawing;
  byId('chart').setAttribute('viewBox', chart.viewBox);
  byId('chart').replaceChildren(
    svg('defs', {}, ['head', 'head-faint', 'head-taken', 'head-pointed'].map(marker)),
    svg('g', { id: 'arrows' }),
    svg('g', { id: 'labels' }),
    svg('g', { id: 'states' }, chart.states.map(stateNode)),
  );
  render();
}

export function showPath(delivery) {
  record = delivery;
  render();
}

export function describeState(name) {
  return chart.states.find((state) => state.name === name)?.description;
}
