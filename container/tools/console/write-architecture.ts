import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { withStatechart } from './markdown';

const page = join(__dirname, '../../../../docs/architecture.md');
writeFileSync(page, withStatechart(readFileSync(page, 'utf8')));
