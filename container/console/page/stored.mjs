import { byId, duration, empty, html, show, time } from './dom.mjs';

function table(headings, rows, total, none) {
  if (rows.length === 0) return empty(none);
  const cells = (tag, values) => values.map((value) => html(tag, {}, value));
  return [
    html(
      'table',
      {},
      html('thead', {}, html('tr', {}, cells('th', headings))),
      html(
        'tbody',
        {},
        rows.map(({ key, values }) => html('tr', { 'data-key': key }, cells('td', values))),
      ),
    ),
    total > rows.length && empty(`The first ${rows.length} of ${total}.`),
  ];
}

function until({ dueAt, sequence }, now) {
  if (dueAt === null) return sequence === null ? 'its next call' : `its turn, as number ${sequence}`;
  return dueAt > now ? `${duration(dueAt - now)} from now` : 'now';
}

/** What the modules' databases hold. */
export function showStored({ modules, now }, { act, inspect }) {
  const all = (list) => modules.flatMap((module) => module[list].map((row) => ({ module: module.name, ...row })));
  const total = (list, count) => all(list).reduce((sum, row) => sum + (row[count] ?? 0), 0);
  const owner = ({ module, bean }) => (modules.length > 1 ? `${module}/${bean}` : bean);
  const totals = {
    dead: total('beans', 'dead'),
    waiting: total('beans', 'waiting'),
    gaps: total('beans', 'gaps'),
    outbox: total('outbox', 'count'),
  };

  const dead = all('dead').map((letter) => {
    const { module, key, messageId, diedAt, deliveryCount, reason } = letter;
    const buttons = html(
      'span',
      { class: 'buttons' },
      html('button', { onclick: () => inspect({ module, key }) }, 'Inspect'),
      html('button', { onclick: () => act('replay', { module, key }) }, 'Replay'),
    );
    const died = html('span', { title: diedAt }, time(diedAt));
    return { key, values: [owner(letter), messageId, died, deliveryCount, reason, buttons] };
  });
  const waiting = all('waiting').map((row) => ({
    values: [owner(row), row.messageId, until(row, now), row.attempts, row.reason],
  }));
  const gaps = all('gaps').map((gap) => {
    const missing = gap.missing.map(({ from, to }) => (from === to ? from : `${from}–${to}`));
    return { values: [owner(gap), gap.key, missing.join(', '), gap.dead.join(', ')] };
  });
  const outbox = all('outbox').map(({ module, destination, count, readySince }) => ({
    values: [module, destination, count, duration(Math.max(now - readySince, 0))],
  }));

  show(
    byId('dead'),
    table(['Bean', 'Message', 'Died', 'Attempts', 'Error', ''], dead, totals.dead, 'No message has died.'),
  );
  show(
    byId('waiting'),
    table(
      ['Bean', 'Message', 'Due', 'Attempts', 'Reason'],
      waiting,
      totals.waiting,
      'No message is waiting to come back.',
    ),
  );
  show(byId('gaps'), table(['Bean', 'Key', 'Missing', 'Of those, dead'], gaps, 0, 'No sequence number is missing.'));
  show(byId('outbox'), table(['Module', 'Destination', 'Unsent', 'Lag'], outbox, 0, 'Nothing is due to be sent.'));
  show(
    byId('totals'),
    Object.entries(totals).map(([name, count]) =>
      html(
        'a',
        { href: `#${name}-title`, 'data-kind': count > 0 ? name : undefined },
        `${name} `,
        html('b', {}, count),
      ),
    ),
    html('a', { href: '#send-title' }, 'send a message'),
  );
}
