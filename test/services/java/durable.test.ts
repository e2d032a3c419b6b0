import { stage } from '../../support/stage';
import { until } from '../../support/until';
import { requireBroker } from '../transport/broker';
import { jmsPeer } from './jms-peer';

beforeAll(() => requireBroker('ActiveMQ'));

test.each([
  ['no selector', '', 'news', ['order', 'quote', 'later']],
  ['a selector', "type  = 'ORDER'", 'news', ['order', 'later']],
  ['a virtual topic', '', 'VirtualTopic', ['order', 'quote', 'later']],
])('a bean takes over a Java client’s durable subscription with %s, and its backlog', async (_, selector, at, all) => {
  const destination = `/topic/${at}.${stage.name}`;
  const subscription = { durable: true, clientId: `billing:${stage.name}`, name: 'Audit.EU' };
  await jmsPeer('subscribe', destination, subscription.clientId, subscription.name, selector);
  await jmsPeer('send', destination, { text: 'order', type: 'ORDER' }, { text: 'quote', type: 'QUOTE' });

  const seen = [];
  const module = (message) => void seen.push(message.text());
  await stage.deploy({ Audit: { destination, subscription, selector, module } });
  await jmsPeer('send', destination, { text: 'later', type: 'ORDER' });
  await until(() => seen.includes('later'));
  expect(seen).toEqual(all);
});
