import { call } from './api.mjs';
import { byId, html, show } from './dom.mjs';

const form = byId('send');
const { module, destination, body, headers, messageId } = form.elements;
let suggested = false;

function parseHeaders(text) {
  const lines = text.split('\n').filter((line) => line.trim());
  return Object.fromEntries(
    lines.map((line) => {
      const [, name, value] = /^([^=:]+)[=:](.*)$/.exec(line) ?? [];
      if (name === undefined) throw new Error(`Write the header "${line}" as NAME=VALUE`);
      return [name.trim(), value.trim()];
    }),
  );
}

export function offerDestinations(modules) {
  const options = (values) => [...new Set(values)].map((value) => html('option', { value }, value));
  show(module, options(modules.map(({ name }) => name)));
  const known = modules.find(({ name }) => name === module.value)?.beans.flatMap((bean) => bean.destinations) ?? [];
  show(byId('destinations'), options(known));
  if (!suggested) destination.value ||= known[0] ?? '';
  suggested ||= known.length > 0;
}

form.onsubmit = async (event) => {
  event.preventDefault();
  const [output, button] = [byId('sent'), form.querySelector('button')];
  // A double click must not send two orders.
  button.disabled = true;
  try {
    const { id } = await call('send', {
      module: module.value,
      destination: destination.value,
      body: body.value,
      headers: parseHeaders(headers.value),
      id: messageId.value.trim() || undefined,
    });
    [output.value, output.dataset.kind] = [`Sent as ${id}`, 'up'];
  } catch (error) {
    [output.value, output.dataset.kind] = [error.message, 'down'];
  } finally {
    setTimeout(() => (button.disabled = false), 400);
  }
};
