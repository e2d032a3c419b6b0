import { InvalidArgumentError, type Command } from 'commander';
import { printable } from '../../../beans/log';
import type { Scheduled } from '../../app/administration/scheduled';
import { chooseDescriptor, splitOperands } from './descriptor-argument';
import { withDescriptor, withOperations, type DescriptorFlag } from './module';
import { print, printJson, printTable, printWarning, shortened } from './output';

const DEFAULT_LIMIT = 1000;

export function printScheduled(scheduled: Scheduled[]): void {
  if (scheduled.length === 0) return print('Nothing is scheduled.');
  printTable(
    ['NEXT', 'BEAN', 'KIND', 'KEY', 'DETAIL'],
    scheduled.map(({ nextAt, bean, kind, key, repeats, destination, stateKey, lastRun }) => [
      nextAt.toISOString(),
      bean ?? '-',
      kind,
      shortened(stateKey ? `${key} of ${stateKey.join(', ')}` : key, 80),
      repeats ? repeats + (lastRun ? `, last run ${lastRun.outcome}` : '') : destination && `to ${destination}`,
    ]),
  );
}

export function parseLimit(text: string): number {
  if (/^[1-9]\d{0,8}$/.test(text)) return Number(text);
  throw new InvalidArgumentError('Give a whole number from 1.');
}

async function list(
  file: string | undefined,
  flags: DescriptorFlag & { json?: boolean; limit: number },
): Promise<void> {
  const { limit, json } = flags;
  const descriptor = chooseDescriptor(file, flags.descriptor);
  const found = await withOperations(descriptor, ({ scheduled }) => scheduled.list(limit + 1));
  (json ? printJson : printScheduled)(found.slice(0, limit));
  if (found.length > limit) printWarning(`These are the soonest ${limit}; raise --limit to see more`);
}

export function registerTimers(program: Command): void {
  const timers = program.command('timers').description('list, run or cancel what is scheduled');
  withDescriptor(timers.command('list [descriptor]', { isDefault: true }))
    .description('list schedules, timers and delayed sends, soonest first (the default)')
    .option('--limit <count>', 'list no more than this many', parseLimit, DEFAULT_LIMIT)
    .option('--json', 'print JSON')
    .action(list);
  for (const [verb, description, outcome] of [
    [
      'run',
      'fire a timer now, or give a schedule one run more',
      'is due now. A running container fires it within a second or so',
    ],
    ['cancel', 'cancel a timer', 'is cancelled'],
  ] as const) {
    withDescriptor(timers.command(`${verb} <bean> <key> [descriptor]`))
      .description(description)
      .option('--state-key <values...>', 'in a bean with state, the process that the timer belongs to')
      .action(
        async (
          first: string,
          second: string,
          third: string | undefined,
          flags: DescriptorFlag & { stateKey?: string[] },
        ) => {
          const { descriptor, words } = splitOperands([first, second, third], 2, flags.descriptor);
          const [bean, key] = words as [string, string];
          await withOperations(descriptor, (operations) =>
            operations.scheduled[verb](operations.bean(bean), key, flags.stateKey),
          );
          print(printable(`${key} of ${bean} ${outcome}.`));
        },
      );
  }
}
