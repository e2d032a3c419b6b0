/* global document */
import { call } from './api.mjs';
import { beanCard } from './beans.mjs';
import { drawChart, showPath } from './chart.mjs';
import { content, deliveryDetail, deliveryList } from './deliveries.mjs';
import { badge, byId, empty, html, show } from './dom.mjs';
import { offerDestinations } from './send-form.mjs';
import { showStored } from './stored.mjs';

const REFRESH_MS = 1000;
const LISTED = 100;

let overview;
let picked;
/** Why the console cannot be reached, and why the last action failed. */
let outage;
let refusal;

function showProblems() {
  const ofModules = overview?.modules.flatMap(({ name, problems }) => problems.map((text) => `${name}: ${text}`));
  const lines = [outage, ...(ofModules ?? [])].map((line) => line && html('p', {}, line));
  const dismiss = html('button', { onclick: () => attempt(() => {}) }, 'Dismiss');
  show(byId('problems'), lines, refusal && html('p', {}, refusal, ' ', dismiss));
}

async function attempt(work) {
  refusal = undefined;
  try {
    await work();
  } catch (error) {
    refusal = error.message;
  }
  showProblems();
}

function act(route, input) {
  return attempt(() => call(route, input).then(refresh));
}

function inspect(letter) {
  return attempt(async () => {
    const found = await call(`dead-letter?${new URLSearchParams(letter)}`);
    show(byId('letter-detail'), html('p', { class: 'why reason', 'data-kind': 'dead' }, found.reason), content(found));
    byId('letter').showModal();
  });
}

async function pick(number) {
  picked = number;
  const record = await call(`delivery?number=${number}`);
  if (picked !== number) return;
  show(byId('detail'), deliveryDetail(record));
  showPath(record);
}

function showDeliveries() {
  const wanted = byId('filter').value;
  const listed = overview.deliveries.filter(({ outcome }) => !wanted || outcome === wanted).slice(0, LISTED);
  const latest = listed[0]?.number;
  // Under load the latest may have left the history already, and the next refresh brings another.
  if (byId('follow').checked && latest && latest !== picked) pick(latest).catch(() => {});
  const choose = (number) => {
    byId('follow').checked = false;
    attempt(() => pick(number));
    showDeliveries();
  };
  show(byId('deliveries'), deliveryList(listed, picked, choose));
}

function moduleHealth({ name, status, broker, database }) {
  const link = (what, up) => html('span', { class: 'link', 'data-kind': up ? 'up' : 'down' }, up ? what : `no ${what}`);
  return html('span', {}, html('b', {}, name), badge(status), link('broker', broker), link('database', database));
}

async function refresh() {
  overview = await call('overview');
  const { modules } = overview;
  const cards = modules.flatMap(({ name, beans }) => beans.map((bean) => beanCard(name, bean, act)));
  show(byId('modules'), modules.length > 0 ? modules.map(moduleHealth) : badge('starting'));
  show(byId('beans'), cards.length > 0 ? cards : empty('No message-driven bean is deployed.'));
  showDeliveries();
  showStored(overview, { act, inspect });
  offerDestinations(modules);
}

/** Again after an outage, since the process that answers then may be another version. */
async function connect() {
  const chart = await call('chart');
  const outcomes = [...new Set(chart.states.flatMap(({ outcome }) => outcome ?? []))];
  drawChart(chart);
  show(
    byId('filter'),
    ['', ...outcomes].map((value) => html('option', { value }, value || 'every outcome')),
  );
  picked = undefined;
}

async function poll() {
  try {
    if (!overview || outage) await connect();
    if (!overview || !document.hidden) await refresh();
    outage = undefined;
  } catch (error) {
    outage = `The container does not answer (${error.message}), so this page is out of date.`;
  }
  showProblems();
  setTimeout(poll, REFRESH_MS);
}

byId('filter').onchange = byId('follow').onchange = showDeliveries;
byId('close-letter').onclick = () => byId('letter').close();
poll();
