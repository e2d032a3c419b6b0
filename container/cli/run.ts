import { once } from 'node:events';
import type { Command } from 'commander';
import { MdbError } from '../../beans/errors';
import { prepare, type Blueprint } from '../deployment/blueprint';
import { Container } from '../deployment/container';
import { hasCode, messageOf } from '../failures';
import { createLogger, ScopedLog } from '../logging';
import { DEFAULT_DESCRIPTOR } from './module';

interface RunFlags {
  trace?: boolean;
  descriptor?: string;
}

/** Aborts at the first SIGTERM or SIGINT. npm passes on a Ctrl-C that the terminal has also sent, so a repeat is no order to die. */
function stopSignal(): AbortSignal {
  const stop = new AbortController();
  for (const signal of ['SIGTERM', 'SIGINT']) process.on(signal, () => stop.abort());
  return stop.signal;
}

function refuseNamesakes(blueprints: Blueprint[]): void {
  const names = blueprints.map(({ model }) => model.name);
  const twice = names.find((name, index) => names.indexOf(name) !== index);
  if (twice === undefined) return;
  const files = blueprints.filter(({ model }) => model.name === twice).map(({ model }) => model.files[0]);
  throw new MdbError(
    'MDB_DESCRIPTOR',
    `${files.join(' and ')} both name their module ${twice}; give each its own \`name\``,
  );
}

async function run(files: string[], { trace, descriptor = DEFAULT_DESCRIPTOR }: RunFlags): Promise<void> {
  const stop = stopSignal();
  const logger = createLogger();
  const log = new ScopedLog(logger);
  process.on('unhandledRejection', (error) => {
    // The container has refused this work, so it has harmed nothing, and the other deliveries can go on.
    if (!hasCode(error, 'MDB_WORK_OUTLIVED')) throw error;
    log.error(messageOf(error), { error });
  });

  const blueprints: Blueprint[] = [];
  for (const file of files.length > 0 ? files : [descriptor]) blueprints.push(await prepare(file, {}));
  refuseNamesakes(blueprints);
  const containers: Container[] = [];
  try {
    for (const blueprint of blueprints)
      if (!stop.aborted) containers.push(await Container.start(blueprint, { logger, trace }));
    if (!stop.aborted) await once(stop, 'abort');
  } finally {
    await Promise.all(containers.map((container) => container.stop()));
  }
  // A bean that was given up on may still hold a timer or a socket.
  setImmediate(() => process.stdout.write('', () => process.exit()));
}

export function registerRun(program: Command): void {
  program
    .command('run [descriptor...]')
    .description(`deploy modules and deliver until SIGTERM or SIGINT (default: ${DEFAULT_DESCRIPTOR})`)
    .option('-d, --descriptor <file>', 'the same as naming one descriptor')
    .option('--trace', 'log each state of each delivery as it is entered')
    .action(run);
}
