import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { draw } from '../../../container/tools/console/drawing';
import { withStatechart } from '../../../container/tools/console/markdown';
import { arrows, states, transitions, transitionTaken } from '../../../container/tools/console/statechart';
import { deliveryMachine, Step } from '../../../container/engine/delivery/machine';

function overlap(a, b) {
  return Math.abs(a.x - b.x) * 2 < a.width + b.width && Math.abs(a.y - b.y) * 2 < a.height + b.height;
}

function collisions(boxes) {
  return boxes.flatMap((a, index) => boxes.slice(0, index).flatMap((b) => (overlap(a, b) ? [[a, b]] : [])));
}

test('the chart has every state of the machine, each described', () => {
  expect(states.map(({ name }) => name).sort()).toEqual(Object.keys(deliveryMachine.config.states).sort());
  expect(states.filter(({ description }) => !description)).toEqual([]);
});

test('the transition that the console names is the one that the machine takes', () => {
  const facts = Object.keys(deliveryMachine.implementations.guards);
  const steps = new Set([Step.first]);
  for (const step of steps) {
    for (const type of new Set(transitions.filter(({ from }) => from === step.state).map(({ event }) => event))) {
      for (const given of facts.flatMap((fact) => [{ [fact]: true }, { threw: true, [fact]: true }])) {
        const event = { type, ...given } as never;
        expect(transitionTaken(step.state, event).to).toBe(step.after(event).state);
        steps.add(step.after(event));
      }
    }
  }
  expect(steps.size).toBe(states.length);
});

test('no state or standing label of the drawing covers another', () => {
  const drawing = draw(states, arrows);
  const labels = drawing.arrows.flatMap(({ exceptional, labelBox }) => (!exceptional && labelBox) || []);
  expect(collisions([...drawing.states, ...labels])).toEqual([]);
});

test('a new state finds a place between its neighbours', () => {
  const added = { name: 'auditing', description: '', outcome: undefined, final: false };
  const ways = [
    { from: 'committing', to: 'auditing', label: '[audited]', exceptional: false },
    { from: 'auditing', to: 'acknowledging', label: '', exceptional: false },
  ];
  const drawing = draw([...states, added], [...arrows, ...ways]);
  const heights = ['committing', 'auditing', 'acknowledging'].map(
    (name) => drawing.states.find((s) => s.name === name).y,
  );
  expect(heights[0] < heights[1] && heights[1] < heights[2]).toBe(true);
  expect(collisions(drawing.states)).toEqual([]);
});

test('docs/architecture.md shows the current machine; `npm run statechart` renews it', () => {
  const page = readFileSync(join(__dirname, '../../../docs/architecture.md'), 'utf8');
  expect(page).toContain('stateDiagram-v2');
  expect(page).toBe(withStatechart(page));
});
