/* global location */

/** Reads a route or, given `input`, posts to it. */
export async function call(route, input) {
  const post = { method: 'POST', headers: { 'content-type': 'application/json' }, body: JSON.stringify(input) };
  // Not relative to the document, whose URL may hold a password, which fetch refuses.
  const url = new URL(`api/${route}`, location.origin + location.pathname);
  const response = await fetch(url, { ...(input && post), signal: AbortSignal.timeout(30_000) });
  const result = await response.json();
  if (!response.ok) throw new Error(result.error);
  return result;
}
