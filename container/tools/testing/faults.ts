import { MdbError } from '../../../beans/errors';
import { isTransacted } from '../../../descriptors/predicates';
import type { BeanModel } from '../../../descriptors/model';
import type { Delivery } from '../../engine/delivery/delivery';
import { deliveryMachine, type DeliveryState } from '../../engine/delivery/machine';
import type { DeliveryView, Observer } from '../../engine/delivery/observer';
import type { Wiretap } from './wiretap';

export interface FaultTarget {
  readonly wiretap: Wiretap;
  crash(): void;
  /** Drops the bean's connections, so that the broker takes back what is unacknowledged. */
  reconnect(bean: string): void;
}

/** The faults that a test has asked for. Each strikes once. */
export class Faults implements Observer {
  private readonly failures = { commit: [] as string[], ack: [] as string[] };
  private crashes: { bean: string; state: DeliveryState; toGo: number }[] = [];

  constructor(private readonly target: FaultTarget) {}

  get crashAhead(): boolean {
    return this.crashes.length > 0;
  }

  failNext(bean: BeanModel, step: 'commit' | 'ack'): void {
    if (step !== 'commit' && step !== 'ack') throw badArgument(`failNext takes 'commit' or 'ack', not ${String(step)}`);
    if (step === 'ack' && bean.kind !== 'message-driven')
      throw badArgument(`${bean.name} gets nothing from a broker, so it has no 'ack' to fail; fail its 'commit'`);
    if (step === 'commit' && bean.kind === 'message-driven' && !isTransacted(bean))
      throw badArgument(`The container commits nothing for ${bean.name}, which is not CMT Required; fail its 'ack'`);
    this.failures[step].push(bean.name);
  }

  crashAt(bean: BeanModel, state: DeliveryState, occurrence: number): void {
    const states = Object.keys(deliveryMachine.states);
    if (!states.includes(state)) throw badArgument(`There is no state ${state}; the states are: ${states.join(', ')}`);
    if (!(Number.isInteger(occurrence) && occurrence >= 1))
      throw badArgument(`The occurrence is ${occurrence}; count from 1`);
    // A second crash at the same place is for the next time that it is reached.
    const earlier = this.crashes.findLast((crash) => crash.bean === bean.name && crash.state === state);
    this.crashes.push({ bean: bean.name, state, toGo: occurrence + (occurrence === 1 ? (earlier?.toGo ?? 0) : 0) });
  }

  entered(delivery: DeliveryView, state: DeliveryState): void {
    const { target } = this;
    const { bean } = delivery;
    target.wiretap.intercept = undefined;
    for (const crash of this.crashes) if (crash.bean === bean && crash.state === state) crash.toGo--;
    if (this.crashes.some(({ toGo }) => toGo === 0)) {
      this.crashes = this.crashes.filter(({ toGo }) => toGo > 0);
      target.crash();
    } else if (state === 'committing' && this.take('commit', bean)) {
      const cause = new MdbError('MDB_INJECTED', 'failNext asked for it');
      (delivery as Delivery).attempt!.transaction!.fail('the commit was refused', cause);
    } else if (state === 'acknowledging' && this.failures.ack.includes(bean)) {
      let lost = false;
      // Spent only on a real acknowledgement: a message that has long been in the inbox has none left to lose.
      target.wiretap.intercept = () => {
        if (lost) return;
        lost = this.take('ack', bean);
        target.reconnect(bean);
      };
    }
  }

  private take(step: 'commit' | 'ack', bean: string): boolean {
    const index = this.failures[step].indexOf(bean);
    if (index >= 0) this.failures[step].splice(index, 1);
    return index >= 0;
  }
}

function badArgument(message: string): MdbError {
  return new MdbError('MDB_BAD_ARGUMENT', message);
}
