// Writes the parser as TypeScript, so that tsc and jest both treat it like any other source file.
const { readFileSync, writeFileSync } = require('node:fs');
const { join } = require('node:path');
const peggy = require('peggy');

const grammar = readFileSync(join(__dirname, 'grammar.peggy'), 'utf8');
const parser = peggy.generate(grammar, { output: 'source', format: 'es', grammarSource: 'grammar.peggy' });
writeFileSync(join(__dirname, 'parser.generated.ts'), `/* eslint-disable */\n// @ts-nocheck\n${parser}`);
