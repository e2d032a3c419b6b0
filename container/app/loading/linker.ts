import { createJiti } from 'jiti';

/** A declaration, so that it can go last and leave the line numbers alone. */
const IMPORT_MARKED = `
async function importMarked(...args) {
  const loaded = await jitiImport(...args);
  if (loaded?.[Symbol.toStringTag] !== 'Module') return loaded;
  return new Proxy(loaded, { get: (namespace, name) => name === '__esModule' || namespace[name] });
}`;

/**
 * Rewrites a file's imports and exports for jiti to run. For a CommonJS module, jiti hands over Node's namespace at
 * the first `import`, but the bare exports once the module is cached, and always under `require`. So a default import
 * must take whatever is not marked `__esModule` as its value, and namespaces must be marked.
 */
export function createLinker(): ReturnType<typeof createJiti>['transform'] {
  // Its cache is a folder that other users can read and write.
  const jiti = createJiti(__filename, { interopDefault: true, fsCache: false });
  return (file) =>
    jiti.transform({ ...file, interopDefault: true }).replace(/\bjitiImport\(/g, 'importMarked(') + IMPORT_MARKED;
}
