/** Vitest compiles this file, and so turns its `import()` into one that sees the test's modules and mocks. */
export function load(path: string): Promise<unknown> {
  return import(/* @vite-ignore */ path);
}
