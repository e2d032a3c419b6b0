import { AsyncLocalStorage } from 'node:async_hooks';
import type { Delivery } from '../../engine/delivery/delivery';
import type { DeliveryState } from '../../engine/delivery/machine';
import type { DeliveryView, Observer } from '../../engine/delivery/observer';
import { CAUSE_HEADER } from '../../transport/conversation';
import { ID_HEADER } from '../../transport/headers';
import type { Outgoing } from '../../store/records';

const STEPS_SHOWN = 4;
/** A loop in which each message causes several grows wide long before it grows deep. */
const WIDTH = 100;

interface Link {
  delivery: DeliveryView;
  cause: Link | undefined;
  length: number;
}

/**
 * Follows each delivery back to the one that caused it, by sending its message or by having it come back. A long
 * chain is a loop, and a long queue is not.
 */
export class Loops implements Observer {
  private readonly running = new AsyncLocalStorage<Link>();
  /** By inbox key and by message id. */
  private readonly causes = new Map<string | undefined, Link>();
  /** The latest delivery of each message id. */
  private readonly handlers = new Map<string | undefined, Link>();
  private longest: Link | undefined;
  private caused = 0;
  private fruitlessSkips = 0;

  constructor(private readonly limit: number) {}

  /** What goes round, once it has gone round too often. */
  get found(): string | undefined {
    const { longest, limit } = this;
    const looping = (longest?.length ?? 0) > limit || this.caused > limit * WIDTH || this.fruitlessSkips > limit;
    if (!looping) return undefined;
    const steps: string[] = [];
    for (let link = longest?.cause ?? longest; link && steps.length < STEPS_SHOWN; link = link.cause) {
      const { bean, messages, outcome = 'running', reason } = link.delivery;
      const [{ id, destination }] = messages as [(typeof messages)[number]];
      steps.unshift(`  ${bean}, message ${id} on ${destination}: ${outcome}${reason ? ` (${reason})` : ''}`);
    }
    return steps.join('\n');
  }

  entered(view: DeliveryView, state: DeliveryState): void {
    if (state === 'done') this.fruitlessSkips = 0;
    const { entries } = view as Delivery;
    if (state === 'invoking') return this.invoking(view as Delivery);
    if (state !== 'received') return;
    const cause = entries
      .map(({ key, content }) => this.causes.get(key) ?? this.causes.get(content.headers[ID_HEADER]))
      .reduce(longer);
    const link = { delivery: view, cause, length: (cause?.length ?? 0) + 1 };
    for (const { key } of entries) this.causes.set(key, link);
    if (cause) this.caused++;
    this.longest = longer(this.longest, link);
    // Reaches the commit, where sends are announced, which `around` does not.
    this.running.enterWith(link);
  }

  /** A timer or an asynchronous call names its cause in a header, which is not loaded until now. */
  private invoking({ entries }: Delivery): void {
    const link = this.causes.get(entries[0]!.key);
    if (!link) return;
    const { stored, content } = entries[0]!;
    const cause = stored ? this.handlers.get(content.headers[CAUSE_HEADER]) : undefined;
    if (cause && !link.cause) {
      Object.assign(link, { cause, length: cause.length + 1 });
      this.caused++;
      this.longest = longer(this.longest, link);
    }
    for (const { id } of entries) if (id !== undefined) this.handlers.set(id, link);
  }

  sent(messages: Outgoing[]): void {
    const link = this.running.getStore();
    if (link) for (const { headers } of messages) this.causes.set(headers[ID_HEADER], link);
  }

  skipped(): void {
    this.fruitlessSkips++;
  }

  reset(): void {
    this.causes.clear();
    this.handlers.clear();
    this.longest = undefined;
    this.caused = this.fruitlessSkips = 0;
  }

  stop(): void {
    this.running.disable();
  }
}

function longer(a: Link | undefined, b: Link | undefined): Link | undefined {
  return (a?.length ?? 0) > (b?.length ?? 0) ? a : b;
}
