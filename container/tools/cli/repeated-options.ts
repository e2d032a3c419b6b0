import type { Command } from 'commander';

/** These collect their values. */
const REPEATABLE = new Set(['env-file', 'header']);

/** Of an option that is given twice, commander keeps the last value and says nothing. */
export function refuseRepeatedOptions(command: Command): void {
  for (const option of command.options) {
    if (!option.required || REPEATABLE.has(option.name())) continue;
    let count = 0;
    command.on(`option:${option.name()}`, () => {
      if (++count === 2) command.error(`error: ${option.long} takes one value; give it once`);
    });
  }
  command.commands.forEach(refuseRepeatedOptions);
}
