import type { Log } from '../../../beans/log';
import type { ListenerModel } from '../../../descriptors/model';
import type { Calls } from '../../components/calls';
import type { Instance } from '../../components/instance';
import type { Runtime } from '../../components/runtime';
import type { Availability } from '../../store/availability';
import type { InboundMessage } from './inbound-message';
import type { Observer } from './observer';
import type { Recorder } from './recorder';
import type { Sequencer } from './sequencer';
import type { Receipts } from './receipts';
import type { ConsumerRecord } from '../../store/records';

/** Set when the deliveries belong to a `forEachMessage` call. */
export interface Polling {
  /** Whether an aborted message can stay unacknowledged until the call ends. */
  leaveOnBroker(entry: InboundMessage): boolean;
}

/** What the deliveries of one bean need. */
export interface DeliveryParts {
  bean: ListenerModel;
  consumer: ConsumerRecord;
  runtime: Runtime;
  calls: Calls;
  availability: Availability;
  observer: Observer;
  log: Log;
  recorder: Recorder;
  receipts: Receipts;
  sequencer: Sequencer | undefined;
  polling: Polling | undefined;
  instances: { take(): Promise<Instance>; giveBack(instance: Instance): void };
  breaker: { excuses(key: string): boolean; failed(key: string, reason: string): void; succeeded(): void };
  /** A running message has been given an inbox row, which the search for due rows must skip. */
  onMarked(key: string): void;
}
