// The page is served as it is written, and tsc copies nothing but its own output.
const { cpSync } = require('node:fs');
const { join } = require('node:path');

cpSync(join(__dirname, 'page'), join(__dirname, '../../dist/container/console/page'), { recursive: true });
