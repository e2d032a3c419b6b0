import type { Descriptor } from '../../descriptors';
import type { Application } from './application';
import { prepare, type Overrides } from './blueprint';
import { Container } from './container';
import { applicationOf } from './facade';

/** Reads a descriptor, loads its beans, connects, and starts delivering. If it rejects, nothing is left open. */
export async function deploy(descriptor: string | Descriptor, overrides: Overrides = {}): Promise<Application> {
  const { resources, listeners, logger, trace } = overrides;
  const container = await Container.start(await prepare(descriptor, overrides), {
    resources,
    listeners,
    logger,
    trace,
  });
  return applicationOf(() => container);
}
