import type { Command } from 'commander';
import { printWarning } from './output';

/** These collect their values. */
const REPEATABLE = new Set(['env-file', 'header']);

/** Of an option that is given twice, commander keeps the last value and says nothing. */
export function warnOfRepeatedOptions(command: Command): void {
  for (const option of command.options) {
    if (!option.required || REPEATABLE.has(option.name())) continue;
    let count = 0;
    command.on(`option:${option.name()}`, () => {
      if (++count === 2) printWarning(`${option.long} takes one value, so only the last one given is used`);
    });
  }
  command.commands.forEach(warnOfRepeatedOptions);
}
