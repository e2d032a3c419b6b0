import type { Calls } from '../../components/calls';
import type { Runtime } from '../../components/runtime';
import type { Observer } from '../delivery/observer';
import type { Availability } from '../../store/availability';
import type { Presence } from '../cluster/presence';
import type { Gate } from './gate';

/** What a module shares among its consumers. */
export interface DeliveryServices {
  runtime: Runtime;
  calls: Calls;
  availability: Availability;
  presence: Presence;
  gate: Gate;
  observer: Observer;
}
