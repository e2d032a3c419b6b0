import { MdbError } from '../../beans/errors';
import type { Log } from '../../beans/log';
import { locate } from '../../descriptors';
import type { ModuleModel } from '../../descriptors/model';
import { hostBroker } from '../transport/embedded';
import type { Clock } from '../util/clock';
import { connectTransport } from '../transport/stomp';
import type { Transport } from '../transport/contract';

export interface BrokerLink {
  transport: Transport;
  /** By queue, the messages not yet acknowledged. STOMP cannot ask, so only a broker in this process tells. */
  depths(): Record<string, number> | undefined;
  close(): Promise<void>;
}

/** Connects to the module's broker, starting it first if it is the embedded one. */
export async function linkBroker(
  { broker, name, directory, startWithoutBroker }: ModuleModel,
  clock: Clock,
  log: Log,
): Promise<BrokerLink> {
  const [url = ''] = broker.urls;
  const hosted = url.startsWith('embedded:')
    ? await hostBroker({ url, directory, log, now: () => clock.now() })
    : undefined;
  try {
    const transport = await connectTransport({
      broker: hosted ? { ...broker, urls: [hosted.url] } : broker,
      clientName: name,
      log,
      clock,
      startWithoutBroker,
      beforeConnect: hosted && (() => hosted.ensureRunning()),
    });
    return {
      transport,
      depths: () => hosted?.depths(),
      close: () => transport.close().finally(() => hosted?.release()),
    };
  } catch (cause) {
    await hosted?.release();
    if (!(cause instanceof MdbError)) throw cause;
    const where = locate(broker.origin);
    throw new MdbError(cause.code, `${where}: ${cause.message}`, { cause });
  }
}
