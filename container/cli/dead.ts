import { isUtf8 } from 'node:buffer';
import type { Command } from 'commander';
import { MdbError } from '../../beans/errors';
import type { Operations } from '../deployment/operations';
import { printable } from '../logging';
import type { DeadLetterFilter } from '../store/dead-letters';
import { withDescriptor, withOperations, type DescriptorFlag } from './module';
import { counted, print, printJson, printTable, shortened } from './output';

interface DeadFlags extends DescriptorFlag {
  bean?: string;
  json?: boolean;
  all?: boolean;
}

function notFound(id: string): MdbError {
  return new MdbError(
    'MDB_NOT_FOUND',
    `No dead letter has the key or message id ${printable(id)}; see \`mdb dead list\``,
  );
}

async function list(file: string | undefined, { descriptor, bean, json }: DeadFlags): Promise<void> {
  const letters = await withOperations(file ?? descriptor, (operations) => operations.listDead({ bean }));
  if (json) return printJson(letters);
  if (letters.length === 0) return print('No dead letters.');
  printTable(
    ['KEY', 'BEAN', 'MESSAGE', 'DIED', 'REASON'],
    letters.map((dead) => [
      dead.key,
      dead.bean,
      shortened(dead.messageId, 60),
      dead.diedAt.toISOString(),
      shortened(dead.reason, 200),
    ]),
  );
}

async function show(id: string, { descriptor, bean, json }: DeadFlags): Promise<void> {
  const letter = await withOperations(descriptor, (operations) => operations.showDead({ bean, id }));
  if (!letter) throw notFound(id);
  const bodyEncoding = isUtf8(letter.body) ? 'utf8' : 'base64';
  const body = letter.body.toString(bodyEncoding);
  if (json) return printJson({ ...letter, body, bodyEncoding });
  const { headers, error, body: _bytes, firstReceivedAt, diedAt, ...summary } = letter;
  const times = { firstReceivedAt: firstReceivedAt.toISOString(), diedAt: diedAt.toISOString() };
  const labelled = (fields: object): string[] =>
    Object.entries(fields).map(([name, value]) => `${name}: ${String(value)}`);
  const sections = [
    labelled({ ...summary, ...times }),
    ['Headers', ...labelled(headers).map((line) => `  ${line}`)],
    [bodyEncoding === 'utf8' ? 'Body' : 'Body (base64)', ...body.split('\n').map((line) => `  ${line}`)],
    ...(error ? [['Error', ...error.split('\n').map((line) => `  ${line}`)]] : []),
  ];
  print(sections.map((lines) => lines.map(printable).join('\n')).join('\n\n'));
}

function changing(verb: string, change: (operations: Operations, filter: DeadLetterFilter) => Promise<number>) {
  return async (ids: string[], { descriptor, bean, all }: DeadFlags): Promise<void> => {
    if (ids.length > 0 === (all ?? false)) {
      throw new MdbError('MDB_BAD_ARGUMENT', 'Name the dead letters by key or message id, or else give --all');
    }
    await withOperations(descriptor, async (operations) => {
      for (const id of ids) if ((await operations.listDead({ bean, id }, 1)).length === 0) throw notFound(id);
      let count = 0;
      for (const id of all ? [undefined] : ids) count += await change(operations, { bean, id });
      print(`${verb} ${counted(count, 'dead letter')}.`);
    });
  };
}

export function registerDead(program: Command): void {
  const dead = program.command('dead').description('list, show, replay or purge dead letters');
  const subcommand = (usage: string, description: string): Command =>
    withDescriptor(dead.command(usage)).description(description).option('--bean <name>', "only this bean's");

  subcommand('list [descriptor]', 'list dead letters, oldest first').option('--json', 'print JSON').action(list);
  subcommand('show <id>', 'show one, by its key or message id').option('--json', 'print JSON').action(show);
  subcommand('replay [id...]', 'deliver them again, from the first attempt')
    .option('--all', 'every dead letter')
    .action(changing('Replayed', (operations, filter) => operations.replayDead(filter)));
  subcommand('purge [id...]', 'delete them')
    .option('--all', 'every dead letter')
    .action(changing('Purged', (operations, filter) => operations.purgeDead(filter)));
}
