import { describeState } from './chart.mjs';
import { badge, duration, empty, html, time } from './dom.mjs';

function subject({ batch, messageId }) {
  return batch > 1 ? `a batch of ${batch}` : (messageId ?? 'no id');
}

export function deliveryList(deliveries, picked, pick) {
  if (deliveries.length === 0) return empty('None yet.');
  return deliveries.map((delivery) => {
    const { number, bean, deliveryCount, outcome, finishedAt } = delivery;
    const name = subject(delivery);
    return html(
      'button',
      { class: 'delivery', 'data-key': number, 'aria-pressed': number === picked, onclick: () => pick(number) },
      html('time', {}, time(finishedAt)),
      // Ids differ at their ends.
      html(
        'span',
        { class: 'subject', title: name },
        html('b', {}, bean),
        ' ',
        name.length > 14 ? `…${name.slice(-8)}` : name,
      ),
      deliveryCount > 1 && html('small', { title: 'The delivery count' }, `#${deliveryCount}`),
      badge(outcome),
    );
  });
}

export function content({ reason, error, headers, body, encoding, size }) {
  return [
    html('h3', {}, `Body, ${size} bytes${encoding === 'hex' ? ', in hex' : ''}`),
    html('pre', { class: 'body' }, body),
    html('h3', {}, 'Headers'),
    html('pre', {}, headers.map(([name, value]) => `${name}: ${value}`).join('\n')),
    error && error !== reason && html('details', {}, html('summary', {}, "The error's stack"), html('pre', {}, error)),
  ];
}

export function deliveryDetail(record) {
  const { module, bean, destination, deliveryCount, outcome, durationMs, why, reason, steps, dueAt, batch } = record;
  const returns = dueAt && steps.at(-1).state === 'waiting' ? ` It is due at ${time(dueAt)}.` : '';
  return [
    html('p', { class: 'headline' }, html('b', {}, subject(record)), badge(outcome)),
    html('p', { class: 'muted' }, `${destination} → ${module}/${bean} · delivery ${deliveryCount}`),
    html(
      'div',
      { class: 'why', 'data-kind': outcome },
      reason && html('p', { class: 'reason' }, reason),
      html('p', {}, why, returns),
    ),
    html('h3', {}, `Path, in ${duration(durationMs)}`),
    html(
      'ol',
      { class: 'steps' },
      steps.map(({ state, via, ms }) =>
        html(
          'li',
          { title: describeState(state) },
          html('b', {}, state),
          html('code', {}, via),
          html('small', {}, duration(ms)),
        ),
      ),
    ),
    batch > 1 && html('p', { class: 'muted' }, "The batch's first message:"),
    content(record),
  ];
}
