import { Delivery } from '../../../container/delivery/delivery';
import { deliveryMachine, Step } from '../../../container/delivery/machine';
import { divide, outOfTime, redeliveryDelay, timeoutAfter } from '../../../container/delivery/policies';

const states = Object.keys(deliveryMachine.states);
const facts = Object.keys(deliveryMachine.implementations.guards);
const pairsOfFacts = facts.flatMap((one) => facts.map((other) => ({ [one]: true, [other]: true })));

/** Each state that can be reached from `start`, and its step. */
function reachedFrom(start) {
  const reached = new Map([[start.state, start]]);
  for (const step of reached.values()) {
    for (const type of deliveryMachine.states[step.state].ownEvents) {
      for (const known of [{}, ...pairsOfFacts]) {
        const next = step.after({ type, ...known });
        reached.set(next.state, next);
      }
    }
  }
  return reached;
}

const steps = reachedFrom(Step.first);

test('every state can be reached', () => {
  expect([...steps.keys()].sort()).toEqual(states.sort());
});

test('every state but the final ones has an effect, and leads to an end', () => {
  for (const step of steps.values()) {
    expect([step.state, typeof Delivery.prototype[step.state]]).toEqual([
      step.state,
      step.final ? 'undefined' : 'function',
    ]);
    expect([...reachedFrom(step).values()].some(({ final }) => final)).toBe(true);
  }
});

test('an event that a state does not expect is an error', () => {
  expect(() => Step.first.after({ type: 'REFUSED' })).toThrow(/no REFUSED in received/);
});

test.each([
  [{ shuttingDown: true, condemned: true }, 'suspended'],
  [{ batch: true, condemned: true, exhausted: true }, 'splitting'],
  [{ condemned: true, deferred: true }, 'deadLettering'],
  [{ deferred: true, threw: true, alwaysAcknowledged: true }, 'deferring'],
  [{ excused: true, exhausted: true }, 'excusing'],
  [{ threw: true }, 'retrying'],
])('a rollback with %j leads to %s', (known, state) => {
  expect(steps.get('rollingBack').after({ type: 'DONE', ...known }).state).toBe(state);
});

describe('policies', () => {
  test('the delay doubles up to its limit', () => {
    const policy = { delayMs: 1000, multiplier: 2, maxDelayMs: 5000 };
    expect([1, 2, 3, 4, 5000].map((attempts) => redeliveryDelay(policy, attempts))).toEqual([
      1000, 2000, 4000, 5000, 5000,
    ]);
  });

  test('a timeout of 30 s becomes 60, 120, 240 and 300, and then time is out', () => {
    const bean = { timeoutMs: 30, maxTimeoutMs: 300 };
    expect([0, 1, 2, 3, 4].map((timeouts) => timeoutAfter(bean, timeouts))).toEqual([30, 60, 120, 240, 300]);
    expect([3, 4].map((timeouts) => outOfTime(bean, timeouts))).toEqual([false, true]);
  });

  test('a batch is divided in order', () => {
    expect(divide([1, 2, 3], undefined)).toEqual([[1, 2], [3]]);
    expect(divide([1, 2, 3, 4], ['DONE', 'DONE', 'EARLY', 'EARLY'])).toEqual([[1, 2], [3], [4]]);
  });
});
