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

test('the backlog outlasts a selector that is not Java’s, and a line break at the end of Java’s', async () => {
  const destination = `/topic/news.${stage.name}`;
  const javaSelector = " sort = 'order'\n";
  const subscription = { durable: true, clientId: stage.name, name: 'audit', javaSelector };
  await jmsPeer('subscribe', destination, subscription.clientId, subscription.name, javaSelector);
  await jmsPeer('send', destination, { text: 'first', sort: 'order' });

  const seen = [];
  const module = (message) => void seen.push(message.text());
  const deploy = (keys) => stage.deploy({ Audit: { destination, subscription, module, ...keys } });
  const selector = "sort = 'order'";
  for (const keys of [
    {},
    { selector: "sort='order'" },
    { selector, subscription: { ...subscription, javaSelector: '' } },
  ])
    await expect(deploy(keys)).rejects.toThrow('would empty the subscription');
  await deploy({ selector });
  await jmsPeer('send', destination, { text: 'later', sort: 'order' });
  await until(() => seen.includes('later'));
  expect(seen).toEqual(['first', 'later']);
});
