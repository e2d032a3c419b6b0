import type { BrokerModel } from '../../../../descriptors/model';
import { activemq } from './activemq';
import { artemis } from './artemis';
import { embedded } from './embedded';
import { generic } from './generic';
import { unsupported, type Profile } from './profile';
import { rabbitmq } from './rabbitmq';

const SERVERS: [RegExp, BrokerModel['profile']][] = [
  [/artemis/i, 'artemis'], // first, since it calls itself ActiveMQ-Artemis
  [/^ActiveMQ/i, 'activemq'],
  [/^RabbitMQ/i, 'rabbitmq'],
  [/^mdb-embedded/, 'embedded'],
];

export function chooseProfile(server: string, broker: BrokerModel): Profile {
  const name = broker.profile ?? SERVERS.find(([pattern]) => pattern.test(server))?.[1];
  if (name === 'activemq') return activemq(server, broker);
  // Tests run the same descriptor on the embedded broker, where no MapMessage can arrive.
  if (name === 'embedded') return embedded;
  const profile = !name ? unknown(server) : name === 'artemis' ? artemis : rabbitmq(server, broker);
  if (!broker.mapMessages) return profile;
  return { ...profile, subscription: refuseMapMessages };
}

function refuseMapMessages(): never {
  throw unsupported(
    'Only ActiveMQ Classic converts a MapMessage for STOMP clients; remove broker.mapMessages, and have Java send JSON',
  );
}

function unknown(server: string): Profile {
  const warning =
    `The broker ${JSON.stringify(server)} is not one that mdb-container knows, so selectors and durable subscriptions ` +
    'are refused, and its message ids are not trusted. If it behaves like a known one, set broker.profile.';
  return { ...generic, warning };
}
