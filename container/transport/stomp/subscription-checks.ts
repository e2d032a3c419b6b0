import { MAP_TRANSFORMATION } from '../map-xml';
import type { Connection } from './connection';
import type { Headers } from './frame';
import type { Link } from './link';
import { type SubscriptionPlan, unsupported } from './profiles/profile';

const ECHO_MS = 2000;

/** Finds out what the broker would get wrong in silence on this subscription, and throws `MDB_UNSUPPORTED` for it. */
export function checkPlan(link: Link, { topicAddress, convertsMaps }: SubscriptionPlan): Promise<void> | undefined {
  if (topicAddress !== undefined) return assertOnlyTopic(link, topicAddress);
  return convertsMaps ? assertConvertsMaps(link) : undefined;
}

export function sharedNameError(name: string): Error {
  return unsupported(
    `On Artemis /queue/${name} and /topic/${name} are one address, and a subscriber to the topic would get the ` +
      "queue's messages in place of its own. Rename one of them, or make the address multicast only.",
  );
}

/** Resolves with undefined if the broker refuses. */
async function ask<T>(link: Link, question: (connection: Connection) => Promise<T>): Promise<T | undefined> {
  const connection = await link.open();
  try {
    return await question(connection);
  } catch (error) {
    if (connection.ended?.how !== 'refused') throw error;
    return undefined;
  } finally {
    await connection.close();
  }
}

/** STOMP cannot ask Artemis what an address is. But only where it sees a topic does a durable name need a client id. */
async function assertOnlyTopic(link: Link, address: string): Promise<void> {
  const takenForQueue = (destination: string): Promise<boolean | undefined> =>
    ask(link, async (connection) => {
      const durable = { 'subscription-type': 'MULTICAST', 'durable-subscription-name': 'probe' };
      const headers = { destination, id: 'probe', ack: 'client-individual', selector: 'FALSE', ...durable };
      await connection.confirm([{ command: 'SUBSCRIBE', headers }]);
      return true;
    });
  // The answer means nothing from a broker that would give the same for any name.
  if ((await takenForQueue(address)) && !(await takenForQueue('mdb.probe'))) throw sharedNameError(address);
}

/** An ActiveMQ without its converter's libraries drops the connection, with no ERROR, when it is asked to convert. */
async function assertConvertsMaps(link: Link): Promise<void> {
  const { clock, broker } = link.options;
  const echoes = (subscribe: Headers, limitMs: number): Promise<boolean | undefined> =>
    ask(link, (connection) => {
      const destination = '/temp-queue/mdb-probe';
      return new Promise((resolve) => {
        connection.onEnd(clock.upkeep(limitMs, () => resolve(false)));
        connection.onEnd(() => resolve(false));
        connection.onMessage = () => resolve(true);
        connection.send([
          { command: 'SUBSCRIBE', headers: { destination, id: connection.subscriptionId, ...subscribe } },
          { command: 'SEND', headers: { destination } },
        ]);
      });
    });
  // Silence means nothing where temporary queues do not work.
  if (!(await echoes({}, ECHO_MS)) || (await echoes({ transformation: MAP_TRANSFORMATION }, broker.connectTimeoutMs)))
    return;
  if (!(await link.answers())) link.assertUp();
  throw unsupported(
    'broker.mapMessages is set, but this ActiveMQ delivers nothing that it is asked to convert. ' +
      'Add the XStream and Jettison libraries to the broker, or remove the setting.',
  );
}
