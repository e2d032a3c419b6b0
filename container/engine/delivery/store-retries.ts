import type { InboundMessage } from './inbound-message';
import type { DeliveryParts } from './parts';
import { MAX_STORE_FAILURES, recoverStore } from './recovery';

/**
 * Tries `store` until it succeeds or the policy gives up. This is for a bean that has run outside a container
 * transaction: its work stays, so a new delivery must not run it again just because its record failed.
 */
export async function storeWithRetries<T>(
  { availability, runtime }: DeliveryParts,
  entries: InboundMessage[],
  store: () => Promise<T>,
): Promise<T> {
  for (let tries = 0; ; tries++) {
    try {
      return await store();
    } catch (error) {
      const kind = await availability.diagnose(error);
      const { delayMs, giveUp } = recoverStore(kind, tries);
      if (giveUp) for (const entry of entries) entry.storeFailures = MAX_STORE_FAILURES;
      if (giveUp || availability.stopped) throw error;
      await new Promise<void>((resolve) => runtime.clock.upkeep(delayMs, resolve));
      await availability.whenUp();
      if (availability.stopped) throw error;
    }
  }
}
