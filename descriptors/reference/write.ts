import { readFileSync, writeFileSync } from 'node:fs';
import { jsonSchema } from './json-schema';
import { withKeyTables } from './tables';

// Run by `npm run reference`, from the project's root.
writeFileSync('docs/mdb.schema.json', JSON.stringify(jsonSchema(), null, 2));
writeFileSync('docs/descriptor.md', withKeyTables(readFileSync('docs/descriptor.md', 'utf8')));
