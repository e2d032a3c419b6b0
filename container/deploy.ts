import type { Descriptor } from '../descriptors';
import { startMonitoring } from './monitoring';
import type { Application } from './app/application';
import { prepare, type Overrides } from './app/blueprint';
import { Container } from './app/container';
import { applicationOf } from './app/facade';
import { adaptLogger } from './util/log-adapter';
import { createLogger, ScopedLog } from './util/logging';

/** Reads a descriptor, loads its beans, connects, and starts delivering. If it rejects, nothing is left open. */
export async function deploy(descriptor: string | Descriptor, overrides: Overrides = {}): Promise<Application> {
  const { resources, listeners, start, trace } = overrides;
  const logger = overrides.logger === undefined ? createLogger() : adaptLogger(overrides.logger);
  const blueprint = await prepare(descriptor, overrides);
  const module = blueprint.model.name;
  const deployed: Container[] = [];
  // Started first, so that probes are answered while migrations run.
  const monitoring = await startMonitoring(overrides, module, () => deployed, new ScopedLog(logger, { module }));
  const { observers, adminUrl } = monitoring;
  try {
    const container = await Container.start(blueprint, { resources, listeners, start, logger, trace, observers });
    deployed.push(container);
    const stop = (): Promise<void> => container.stop().then(monitoring.close);
    const app = applicationOf(() => container);
    const startOrClose: Application['start'] = (options) =>
      container.start(options).catch(async (error: unknown) => {
        if (container.stopped) await stop();
        throw error;
      });
    return Object.assign(app, { adminUrl, start: startOrClose, stop });
  } catch (error) {
    await monitoring.close();
    throw error;
  }
}
