import { createJiti } from 'jiti';
import type { Compiler } from './compiler';
import { createLinker } from './linker';
import { onSourceLines } from './source-lines';

export type Jiti = ReturnType<typeof createJiti>;

/**
 * For a process that has no loader of its own. TypeScript compiles `.ts` files, and jiti links and runs modules of
 * either kind. `onTsconfig` hears of each tsconfig.json that is used.
 */
export function createLoader(onTsconfig?: (file: string) => void): Jiti {
  const link = createLinker();
  let compiler: Compiler | undefined;

  const transform = (file: Parameters<Jiti['transform']>[0]): string => {
    if (!file.ts) return link(file);
    compiler ??= new (require('./compiler') as typeof import('./compiler')).Compiler();
    const { code, map, tsconfig } = compiler.compile(file.filename!);
    if (tsconfig) onTsconfig?.(tsconfig);
    // The linker caches by the text, and its output depends on the map too.
    const source = `${code}\n// ${map.mappings}`;
    return link({ ...file, source, ts: false, babel: { comments: false, plugins: [onSourceLines(map)] } });
  };

  return createJiti(__filename, {
    interopDefault: false,
    // What a file compiles to depends on more than its own text.
    fsCache: false,
    transform: (file) => ({ code: transform(file) }),
    // So that a bean gets the running container's error classes, even where the package is not installed beside it.
    virtualModules: {
      get 'mdb-container'() {
        return module.require('../../index') as unknown;
      },
    },
  });
}
