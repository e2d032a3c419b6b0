import { unsupported } from './profile';

const NAMES = new Map([
  ['JMSExpiration', 'AMQExpiration'],
  ['JMSMessageID', 'AMQUserID'],
  ['JMSPriority', 'AMQPriority'],
  ['JMSTimestamp', 'AMQTimestamp'],
  ['JMSXGroupID', 'AMQGroupID'],
]);

const MODE = "'(?:NON_)?PERSISTENT'";
const MODE_TEST = [
  `JMSDeliveryMode\\s*(?:=|<>)\\s*${MODE}`,
  `${MODE}\\s*(?:=|<>)\\s*JMSDeliveryMode\\b`,
  `JMSDeliveryMode\\s+(?:[Nn][Oo][Tt]\\s+)?[Ii][Nn]\\s*\\((?:\\s*${MODE}\\s*,?)+\\)`,
].join('|');
/** Text in quotes is matched too, so that nothing inside it is taken for a name. */
const TOKEN = new RegExp(`(${MODE_TEST})|'(?:[^']|'')*'|[\\p{L}\\p{N}\\p{M}\\p{Sc}\\p{Pc}]+`, 'gu');

/** Artemis has its own names for JMS's fields. Its JMS client translates a selector to them, and STOMP does not. */
export function toArtemisFilter(selector: string): string {
  return selector.replace(TOKEN, (token, modeTest) => {
    if (modeTest) return token.replace('JMSDeliveryMode', 'AMQDurable').replaceAll('PERSISTENT', 'DURABLE');
    if (token !== 'JMSDeliveryMode') return NAMES.get(token) ?? token;
    throw unsupported("On Artemis, a selector can only compare JMSDeliveryMode with 'PERSISTENT' or 'NON_PERSISTENT'.");
  });
}
