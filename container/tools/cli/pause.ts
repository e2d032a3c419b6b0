import type { Command } from 'commander';
import { splitOperands } from './descriptor-argument';
import { withDescriptor, withOperations, type DescriptorFlag } from './module';
import { print } from './output';

export function registerPause(program: Command): void {
  for (const [verb, paused] of [
    ['pause', true],
    ['resume', false],
  ] as const) {
    withDescriptor(program.command(`${verb} <bean> [descriptor]`))
      .description(`${verb} a bean in every container of its module`)
      .action(async (first: string, second: string | undefined, flags: DescriptorFlag) => {
        const { descriptor, words } = splitOperands([first, second], 1, flags.descriptor);
        const bean = words[0]!;
        await withOperations(descriptor, (operations) => operations.setPaused(bean, paused));
        print(`${bean} is ${verb}d. Running containers follow within a second or so.`);
      });
  }
}
