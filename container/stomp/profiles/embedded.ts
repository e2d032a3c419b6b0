import type { Headers } from '../frame';
import { generic } from './generic';
import { isTopic, type Profile } from './profile';

export const embedded: Profile = {
  ...generic,
  name: 'embedded',

  subscription({ destination, selector, topic }, prefetch) {
    const headers: Headers = { destination, 'prefetch-count': String(prefetch) };
    if (selector) headers.selector = selector;
    if (isTopic(destination) && (topic.shared || topic.durable)) {
      headers['subscription-name'] = `${topic.name}@${destination}`;
      if (topic.durable) headers.durable = 'true';
    }
    return { headers };
  },

  decode(frame) {
    const message = generic.decode(frame);
    message.brokerId = frame.headers['message-id'];
    return message;
  },
};
