import { startBroker } from '../../../container/transport/embedded';
import { transportSuite } from './transport-suite';

let broker: Awaited<ReturnType<typeof startBroker>>;

beforeAll(async () => {
  broker = await startBroker({ port: 0 });
});
afterAll(() => broker.close());

transportSuite(() => `stomp://127.0.0.1:${broker.port}`);
