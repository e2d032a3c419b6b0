import type { Command } from 'commander';
import { describeBeans, DescriptorError, formatProblem, inspectDescriptor } from '../../descriptors';
import type { Inspection } from '../../descriptors';
import type { BeanModel, ModuleModel, Problem } from '../../descriptors/model';
import { loadCode } from '../deployment/code';
import { messageOf } from '../failures';
import { printable } from '../logging';
import { compileSelector } from '../selector';
import { chooseProfile } from '../stomp/profiles';
import { locateDescriptor } from './descriptor-argument';
import { withDescriptor, type DescriptorFlag } from './module';
import { counted, print, printJson, printTable } from './output';

const isError = ({ severity }: Problem): boolean => severity === 'error';

async function check(
  named: string | undefined,
  { descriptor, json }: DescriptorFlag & { json?: boolean },
): Promise<void> {
  const file = locateDescriptor(named ?? descriptor);
  let inspection: Inspection | undefined;
  const problems: Problem[] = [];
  try {
    inspection = inspectDescriptor(file, { checkSelector: compileSelector });
    problems.push(...inspection.problems, ...refusalsOfBroker(inspection.model));
    await loadQuietly(withoutRefusedBeans(inspection));
  } catch (error) {
    if (!(error instanceof DescriptorError)) throw error;
    // A file that is missing would otherwise be reported a second time, as one that does not load.
    const known = new Set(problems.filter(isError).map(({ file, line }) => `${file}:${line}`));
    problems.push(...error.problems.filter(({ file, line }) => !known.has(`${file}:${line}`)));
  }
  if (problems.some(isError)) process.exitCode = 1;
  if (json) printJson({ beans: inspection ? describeBeans(inspection) : {}, problems });
  else printSummary(file, inspection, problems);
  // A bean that has loaded may have left a timer running.
  process.stdout.write('', () => process.exit());
}

/** Without connecting, the broker is known only if the descriptor names its profile. */
function refusalsOfBroker({ broker, beans }: ModuleModel): Problem[] {
  if (!broker.profile) return [];
  const profile = chooseProfile('', broker);
  return beans.flatMap((bean): Problem[] => {
    if (bean.kind !== 'message-driven') return [];
    const { destinations, selector, subscription } = bean;
    const topic = {
      name: subscription.name ?? bean.id,
      durable: subscription.durable,
      shared: subscription.scope === 'module',
    };
    try {
      for (const destination of destinations) profile.subscription({ destination, selector, topic }, 1);
      return [];
    } catch (error) {
      const [cause = '', ...remedy] = messageOf(error).split('. ');
      return [{ ...bean.origin, severity: 'error', bean: bean.name, cause, remedy: remedy.join('. ') }];
    }
  });
}

function withoutRefusedBeans({ model, problems }: Inspection): ModuleModel {
  const refused = new Set(problems.filter(isError).map(({ bean }) => bean));
  return { ...model, beans: model.beans.filter(({ name }) => !refused.has(name)) };
}

/** What a bean prints as it loads must not end up inside the JSON. */
async function loadQuietly(model: ModuleModel): Promise<void> {
  const { write } = process.stdout;
  process.stdout.write = process.stderr.write.bind(process.stderr);
  try {
    await loadCode(model);
  } finally {
    process.stdout.write = write;
  }
}

function printSummary(file: string, inspection: Inspection | undefined, problems: Problem[]): void {
  const { model, disabled = [] } = inspection ?? {};
  const rows = [...(model?.beans.map(row) ?? []), ...disabled.map((name) => [name, 'disabled'])];
  if (rows.length > 0) {
    const heading = ['BEAN', 'KIND', 'TRANSACTIONS', 'DESTINATION', 'CONCURRENCY', 'SELECTOR'];
    printTable(
      heading,
      rows.map((cells) => heading.map((_, column) => cells[column])),
    );
    print('');
  }
  const errors = problems.filter(isError);
  for (const problem of [...problems.filter((problem) => !isError(problem)), ...errors]) {
    print(`${problem.severity}: ${formatProblem(problem)}`);
  }
  print(
    `${printable(file)} would ${errors.length === 0 ? 'deploy' : `not deploy: ${counted(errors.length, 'error')}`}.`,
  );
}

function row(bean: BeanModel): string[] {
  const common = [bean.name, bean.kind, bean.transactionType === 'Bean' ? 'BMT' : `CMT ${bean.transactionAttribute}`];
  if (bean.kind !== 'message-driven') return common;
  const selector = bean.selector?.replace(/\s+/g, ' ') ?? '';
  return [...common, bean.destinations.join(', ') || '?', String(bean.concurrency), selector];
}

export function registerCheck(program: Command): void {
  withDescriptor(program.command('check'))
    .description('say whether a descriptor would deploy, without connecting to anything')
    .argument('[descriptor]', 'an mdb.yaml, JSON or ejb-jar.xml file')
    .option('--json', 'print { beans, problems }')
    .action(check);
}
