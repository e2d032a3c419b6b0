import { deliveryMachine, type DeliveryEvent, type Outcome } from '../../engine/delivery/machine';
import type { Arrow, ChartState, Transition } from './contract';

const nodes = Object.values(deliveryMachine.root.states);

/** The initial state comes first. */
export const states: ChartState[] = nodes
  .map(({ key, description = '', meta, type }) => ({
    name: key,
    description,
    outcome: (meta as { outcome: Outcome } | undefined)?.outcome,
    final: type === 'final',
  }))
  .sort(
    (a, b) => Number(b.name === deliveryMachine.config.initial) - Number(a.name === deliveryMachine.config.initial),
  );

/** In the order that the machine tries them. */
export const transitions: Transition[] = nodes.flatMap((node) =>
  [...node.transitions.values()].flat().map(({ eventType, target, guard }) => ({
    from: node.key,
    to: target![0]!.key,
    event: eventType,
    guard: guard as string | undefined,
  })),
);

const guards = deliveryMachine.implementations.guards as Record<string, (args: { event: DeliveryEvent }) => boolean>;

export function transitionTaken(from: string, event: DeliveryEvent): Transition | undefined {
  return transitions.find(
    (way) => way.from === from && way.event === event.type && (!way.guard || guards[way.guard]!({ event })),
  );
}

/** DONE, the ordinary end of a state's work, goes without saying. */
export function labelOf({ event, guard }: Transition): string {
  return [event === 'DONE' ? '' : event, guard ? `[${guard}]` : ''].join(' ').trim();
}

const isOrdinary = ({ event }: Transition): boolean => event === 'DONE';

export const arrows: Arrow[] = states.flatMap(({ name: from }) => {
  const leaving = transitions.filter((way) => way.from === from);
  return [...new Set(leaving.map(({ to }) => to))].map((to) => {
    const ways = leaving.filter((way) => way.to === to);
    const label = ways.map(labelOf).filter(Boolean).join(', ').replaceAll('], [', ' | ');
    return { from, to, label, exceptional: leaving.some(isOrdinary) && !ways.some(isOrdinary) };
  });
});
