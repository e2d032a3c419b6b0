// An ES module, because vitest declares other types for `require`.
import type { TestContainerMatchers } from './matchers.js';

// @ts-expect-error -- it takes effect only in a project that has vitest
declare module 'vitest' {
  // eslint-disable-next-line @typescript-eslint/no-empty-object-type -- merges with vitest's own
  interface Matchers extends TestContainerMatchers<void> {}
}
