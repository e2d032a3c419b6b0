import type { Message } from '../../../beans/message';
import type { Outgoing } from '../../store/records';
import type { MetricDefinition } from '../../components/metrics';
import type { CallLog } from '../../transactions/call-log';
import type { Ending } from './ending';
import type { DeliveryEvent, DeliveryState, Outcome } from './machine';

export interface DeliveryView {
  readonly bean: string;
  /** The method that `dispatch` has chosen, if it is the same for all of the messages. */
  readonly method: string | undefined;
  /** One, or a batch. A message from the inbox has its content only after `marking`. */
  readonly messages: Message[];
  /** The inbox key of its first message. */
  readonly key: string;
  readonly states: readonly DeliveryState[];
  /** On the scale of `performance.now()`. */
  readonly startedAt: number;
  /** Final only when the delivery has finished. */
  readonly outcome: Outcome | undefined;
  /** Why it ended as it did. Final only when the delivery has finished. */
  readonly ending: Ending | undefined;
  /** The container manages a transaction around the listener. Otherwise what the bean wrote stays, whatever follows. */
  readonly transacted: boolean;
  readonly beanRan: boolean;
  /** Kept only if an observer `wantsCalls`. */
  readonly callLog: CallLog | undefined;
  /** What `afterCommit` threw. */
  readonly afterCommitError: unknown;
  /** Why it did not simply commit, and the error behind that, if any. */
  readonly reason: string | undefined;
  readonly error: unknown;
  /** When the message is to come back. */
  readonly dueAt: number | undefined;
}

/** Watches one module. Calls are synchronous, and come before the state's effect. */
export interface Observer {
  readonly wantsCalls?: boolean;
  /** `cause` is the event that led here, which the first state lacks. */
  entered?(delivery: DeliveryView, state: DeliveryState, cause?: DeliveryEvent): void;
  finished?(delivery: DeliveryView): void;
  /** Runs the bean's code for a delivery, so that it can be given an ambient context. Only the first observer's counts. */
  around?(delivery: DeliveryView, work: () => Promise<void>): Promise<void>;
  /** These sends have committed. */
  sent?(messages: Outgoing[]): void;
  /** A bean has measured something. `labels` has a value for each of the metric's. */
  measured?(metric: MetricDefinition, value: number, labels: string[]): void;
}

/** One observer for many. One that throws must not change the outcome of a delivery. */
export function combineObservers(observers: Observer[], onError: (error: unknown) => void): Observer {
  const each = <Name extends Exclude<keyof Observer, 'around' | 'wantsCalls'>>(name: Name): Observer[Name] => {
    const interested = observers.filter((observer) => observer[name]);
    if (interested.length === 0) return undefined;
    return (...args: unknown[]) => {
      for (const observer of interested) {
        try {
          Reflect.apply(observer[name]!, observer, args);
        } catch (error) {
          onError(error);
        }
      }
    };
  };
  const wrapper = observers.find((observer) => observer.around);
  return {
    wantsCalls: observers.some(({ wantsCalls }) => wantsCalls),
    entered: each('entered'),
    finished: each('finished'),
    sent: each('sent'),
    measured: each('measured'),
    around: wrapper?.around!.bind(wrapper),
  };
}
