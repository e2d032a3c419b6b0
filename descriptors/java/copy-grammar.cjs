// The grammar's package also has 6 MB of sources and native builds, and an install script. Users get only these files.
const { cpSync } = require('node:fs');
const { join } = require('node:path');

for (const name of ['tree-sitter-java.wasm', 'LICENSE']) {
  cpSync(require.resolve(`tree-sitter-java/${name}`), join(__dirname, '../../dist/descriptors/java/grammar', name));
}
