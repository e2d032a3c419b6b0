import { badge, html, svg } from './dom.mjs';

const RATE_SECONDS = 10;

function sparkline(perSecond) {
  const most = Math.max(1, ...perSecond);
  const bars = perSecond.map((count, second) => `M${second + 0.5},20 v${-Math.max((count / most) * 20, 0.6)}`);
  return svg(
    'svg',
    { class: 'spark', viewBox: '0 0 60 20', preserveAspectRatio: 'none' },
    svg('title', {}, 'Messages a second, over the last minute'),
    svg('path', { d: bars.join(' ') }),
  );
}

export function beanCard(module, bean, act) {
  const { name, destinations, transactions, state = 'disabled', paused, inFlight = 0, outcomes, perSecond } = bean;
  const rate = perSecond.slice(-RATE_SECONDS).reduce((sum, count) => sum + count) / RATE_SECONDS;
  const verb = paused ? 'Resume' : 'Pause';
  const onclick = () => act(verb.toLowerCase(), { module, bean: name });
  const counts = { ...outcomes, 'in flight': inFlight, waiting: bean.waiting };
  return html(
    'article',
    { class: 'bean', 'data-key': `${module}/${name}` },
    html(
      'p',
      { class: 'headline' },
      html('b', { title: `${module}/${name}` }, name),
      state !== 'running' && badge(state),
      sparkline(perSecond),
      html('span', { class: 'rate' }, `${rate.toFixed(rate < 100 ? 1 : 0)}/s`),
      html('button', { 'aria-label': `${verb} ${name}`, onclick }, verb),
    ),
    html('p', { class: 'muted' }, `${destinations.join(', ')} · ${transactions}`),
    html(
      'p',
      { class: 'counts' },
      Object.entries(counts).map(
        ([kind, count]) => count > 0 && html('span', { 'data-kind': kind }, `${count} ${kind}`),
      ),
    ),
  );
}
