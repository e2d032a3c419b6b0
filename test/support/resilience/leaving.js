// Deploys ./mdb.yaml and stops it when standard input ends. Nothing here ends the process.
const { text } = require('node:stream/consumers');
const { deploy } = require('../../../dist/container');

deploy('mdb.yaml').then(
  (app) => text(process.stdin).then(() => app.stop()),
  (error) => console.error(error.code),
);
