import { Session } from 'node:inspector';
import { fileURLToPath } from 'node:url';

/** The files that Node has loaded as ES modules. It has no `require.cache` for those, so only its debugger can tell. */
export function loadedEsModules(): Set<string> {
  const files = new Set<string>();
  const session = new Session();
  session.connect();
  session.on('Debugger.scriptParsed', ({ params: { url, isModule } }) => {
    if (isModule) files.add(url.startsWith('file:') ? fileURLToPath(url) : url);
  });
  // It reports every script before it returns.
  session.post('Debugger.enable');
  session.disconnect();
  return files;
}
