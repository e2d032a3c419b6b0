export { brokerFileIn, hostBroker, type HostedBroker, type HostingRequest } from './hosting';
export {
  type BrokerOptions,
  type BrokerStats,
  DEFAULT_HOST,
  DEFAULT_PORT,
  type EmbeddedBroker,
  type QueueStats,
  startBroker,
} from './server';
