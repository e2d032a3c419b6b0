import type { BrokerModel } from '../../../descriptors/model';
import { activemq } from './activemq';
import { artemis } from './artemis';
import { embedded } from './embedded';
import { generic } from './generic';
import type { Profile } from './profile';
import { rabbitmq } from './rabbitmq';

const SERVERS: [RegExp, BrokerModel['profile']][] = [
  [/artemis/i, 'artemis'], // first, since it calls itself ActiveMQ-Artemis
  [/^ActiveMQ/i, 'activemq'],
  [/^RabbitMQ/i, 'rabbitmq'],
  [/^mdb-embedded/, 'embedded'],
];

export function chooseProfile(server: string, broker: BrokerModel): Profile {
  const name = broker.profile ?? SERVERS.find(([pattern]) => pattern.test(server))?.[1] ?? 'generic';
  return name === 'rabbitmq' ? rabbitmq(server, broker.queueType) : { activemq, artemis, embedded, generic }[name];
}
