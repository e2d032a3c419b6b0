// Bundles the page's scripts and styles, and copies what is served to dist, where tsc puts nothing but its own output.
const { cpSync, readFileSync } = require('node:fs');
const { dirname, join } = require('node:path');
const { buildSync } = require('esbuild');

const page = join(__dirname, 'page');
const licence = readFileSync(join(dirname(require.resolve('preact/package.json')), 'LICENSE'), 'utf8');

buildSync({
  absWorkingDir: page,
  entryPoints: { main: 'main.tsx', console: 'styles/index.css' },
  outdir: 'public',
  outExtension: { '.js': '.mjs' },
  bundle: true,
  format: 'esm',
  target: 'es2022',
  banner: { js: `/*! Includes Preact.\n\n${licence}*/` },
});
cpSync(join(page, 'public'), join(__dirname, '../../../dist/container/tools/console/page/public'), { recursive: true });
