/* global document, Element */

export const byId = (id) => document.getElementById(id);

/** Children that are not nodes become text. Nothing on this page is ever parsed as markup. */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === 'function') element[name] = value;
    else if (value !== undefined) element.setAttribute(name, value);
  }
  element.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

export function html(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);
}

function patch(old, fresh) {
  const alike = old.nodeName === fresh.nodeName && old.dataset?.key === fresh.dataset?.key;
  if (!alike) return old.replaceWith(fresh);
  if (!(old instanceof Element)) return void (old.data === fresh.data || (old.data = fresh.data));
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  old.onclick = fresh.onclick;
  show(old, ...fresh.childNodes);
}

/**
 * Changes only what differs, so that a refresh takes away no focus, selection or half-made click. An element with
 * another `data-key` is replaced, so that such a click never lands on another row's button.
 */
export function show(parent, ...children) {
  const fresh = [...html('div', {}, children).childNodes];
  const keys = new Set(fresh.map((node) => node.dataset?.key));
  for (const node of [...parent.children]) if (node.dataset.key && !keys.has(node.dataset.key)) node.remove();
  const kept = new Set([...parent.children].map((node) => node.dataset.key));
  fresh.forEach((node, index) => {
    const old = parent.childNodes[index];
    if (!old || (node.dataset?.key && !kept.has(node.dataset.key))) parent.insertBefore(node, old ?? null);
    else patch(old, node);
  });
  while (parent.childNodes.length > fresh.length) parent.lastChild.remove();
}

export function empty(text) {
  return html('p', { class: 'empty' }, text);
}

export function badge(kind, text = kind) {
  return html('span', { class: 'badge', 'data-kind': kind }, text);
}

export function duration(ms) {
  if (ms < 1000) return `${ms.toFixed(ms < 10 ? 1 : 0)} ms`;
  if (ms < 120_000) return `${(ms / 1000).toFixed(ms < 10_000 ? 1 : 0)} s`;
  return ms < 7_200_000 ? `${Math.round(ms / 60_000)} min` : `${Math.round(ms / 3_600_000)} h`;
}

export function time(when) {
  return new Date(when).toLocaleTimeString('en-GB');
}
