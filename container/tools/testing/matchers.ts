import { inspect } from 'node:util';
import type { Message } from '../../../beans';
import type { DeliveryState } from '../../engine/delivery/machine';
import type { DeliveryRecord } from './journal';
import type { TestContainer } from './test-container';

/** Each is called on `expect(app)`. A body or an outcome list may hold asymmetric matchers. */
export interface TestContainerMatchers<Result> {
  /** The bean's deliveries had exactly these outcomes, in this order. */
  toHaveOutcomes(bean: string, outcomes: DeliveryRecord['outcome'][]): Result;
  /** One of the bean's deliveries entered these states in this order, with any others between them. */
  toHavePassedThrough(bean: string, states: DeliveryState[]): Result;
  /** A send to the destination has committed, with this body if one is given. */
  toHaveSent(destination: string, body?: unknown): Result;
  /** The bean has made a dead letter, whose reason contains or matches this one if it is given. */
  toHaveDeadLettered(bean: string, reason?: string | RegExp): Result;
}

declare global {
  // eslint-disable-next-line @typescript-eslint/no-namespace -- it is where jest's types look for matchers
  namespace jest {
    // eslint-disable-next-line @typescript-eslint/no-empty-object-type -- merges with jest's own
    interface Matchers<R> extends TestContainerMatchers<R> {}
  }
}

interface MatcherContext {
  equals(a: unknown, b: unknown): boolean;
}

interface Verdict {
  pass: boolean;
  message(): string;
}

function containerOf(received: unknown): TestContainer {
  if (typeof (received as Partial<TestContainer> | undefined)?.deliveries === 'function')
    return received as TestContainer;
  throw new TypeError(`This matcher needs what testContainer() resolves with, not ${inspect(received, { depth: 0 })}`);
}

function verdict(pass: boolean, subject: string, expectation: string, evidence: string): Verdict {
  return { pass, message: () => `Expected ${subject} ${pass ? 'not ' : ''}to ${expectation}\n\n${evidence}` };
}

function bodyOf(message: Message): unknown {
  const type = message.headers['content-type'];
  if (type === 'application/octet-stream') return message.bytes();
  try {
    return type === 'application/json' ? message.json() : message.text();
  } catch {
    return message.bytes().toString();
  }
}

function show(value: unknown): string {
  return inspect(value, { depth: 6, breakLength: 100 });
}

/** For `expect.extend`. Importing the kit does that already under jest and vitest. */
export const matchers = {
  toHaveOutcomes(this: MatcherContext, received: unknown, bean: string, outcomes: unknown): Verdict {
    const app = containerOf(received);
    const actual = app.deliveries(bean).map(({ outcome }) => outcome);
    const evidence = `It had ${show(actual)}:\n${app.trace(bean)}`;
    return verdict(this.equals(actual, outcomes), bean, `have the outcomes ${show(outcomes)}`, evidence);
  },

  toHavePassedThrough(received: unknown, bean: string, wanted: DeliveryState[]): Verdict {
    const app = containerOf(received);
    const pass = app
      .deliveries(bean)
      .some(({ states }) => states.reduce((met, state) => met + Number(state === wanted[met]), 0) === wanted.length);
    return verdict(pass, `a delivery of ${bean}`, `pass through ${wanted.join(' > ')}`, app.trace(bean));
  },

  toHaveSent(this: MatcherContext, received: unknown, destination: string, body?: unknown): Verdict {
    const app = containerOf(received);
    const pass = app.sent(destination).some((message) => body === undefined || this.equals(bodyOf(message), body));
    const sent = app.sent().map((message) => `  ${message.destination} ${show(bodyOf(message))}`);
    const evidence = `Committed sends:\n${sent.join('\n') || '  (none)'}\n\n${app.trace()}`;
    return verdict(pass, body === undefined ? 'a message' : show(body), `be sent to ${destination}`, evidence);
  },

  toHaveDeadLettered(received: unknown, bean: string, wanted: string | RegExp = ''): Verdict {
    const app = containerOf(received);
    const fits = (reason: string): boolean =>
      typeof wanted === 'string' ? reason.includes(wanted) : reason.search(wanted) >= 0;
    const pass = app.deliveries(bean).some(({ outcome, reason = '' }) => outcome === 'dead-lettered' && fits(reason));
    const because = wanted === '' ? '' : ` because of ${show(wanted)}`;
    return verdict(pass, bean, `make a dead letter${because}`, app.trace(bean));
  },
};
