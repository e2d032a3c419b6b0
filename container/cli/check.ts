import type { Command } from 'commander';
import { describeBeans, DescriptorError, formatProblem, inspectDescriptor, printable } from '../../descriptors';
import type { Inspection } from '../../descriptors';
import type { BeanModel, ModuleModel, Problem } from '../../descriptors/model';
import { loadCode } from '../deployment/code';
import { compileSelector } from '../selector';

const isError = ({ severity }: Problem): boolean => severity === 'error';

async function check(file: string, { json }: { json?: boolean }): Promise<void> {
  let inspection: Inspection | undefined;
  const problems: Problem[] = [];
  try {
    inspection = inspectDescriptor(file, { checkSelector: compileSelector });
    problems.push(...inspection.problems);
    await loadQuietly(withoutRefusedBeans(inspection));
  } catch (error) {
    if (!(error instanceof DescriptorError)) throw error;
    // A file that is missing would otherwise be reported a second time, as one that does not load.
    const known = new Set(problems.filter(isError).map(({ file, line }) => `${file}:${line}`));
    problems.push(...error.problems.filter(({ file, line }) => !known.has(`${file}:${line}`)));
  }
  if (problems.some(isError)) process.exitCode = 1;
  const beans = inspection ? describeBeans(inspection) : {};
  console.log(json ? JSON.stringify({ beans, problems }, null, 2) : summary(file, inspection, problems));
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

function summary(file: string, inspection: Inspection | undefined, problems: Problem[]): string {
  const rows = [
    ...(inspection?.model.beans.map(row) ?? []),
    ...(inspection?.disabled.map((name) => [name, 'disabled']) ?? []),
  ];
  const errors = problems.filter(isError);
  const listed = [...problems.filter((problem) => !isError(problem)), ...errors];
  const verdict =
    errors.length === 0 ? 'would deploy' : `would not deploy: ${errors.length} error${errors.length > 1 ? 's' : ''}`;
  return [
    rows.length > 0 ? table([['BEAN', 'KIND', 'TRANSACTIONS', 'DESTINATION', 'CONCURRENCY', 'SELECTOR'], ...rows]) : '',
    listed.map((problem) => `${problem.severity}: ${formatProblem(problem)}`).join('\n'),
    `${printable(file)} ${verdict}.`,
  ]
    .filter(Boolean)
    .join('\n\n');
}

function row(bean: BeanModel): string[] {
  const common = [bean.name, bean.kind, bean.transactionType === 'Bean' ? 'BMT' : `CMT ${bean.transactionAttribute}`];
  if (bean.kind !== 'message-driven') return common;
  const selector = bean.selector?.replace(/\s+/g, ' ') ?? '';
  return [...common, bean.destinations.join(', ') || '?', String(bean.concurrency), selector];
}

function table(rows: string[][]): string {
  const cells = rows.map((row) => row.map(printable));
  const widths = cells[0]!.map((_, column) => cells.reduce((most, row) => Math.max(most, row[column]?.length ?? 0), 0));
  return cells
    .map((row) =>
      row
        .map((cell, column) => cell.padEnd(widths[column]!))
        .join('  ')
        .trimEnd(),
    )
    .join('\n');
}

export function registerCheck(program: Command): void {
  program
    .command('check')
    .description('say whether a descriptor would deploy, without connecting to anything')
    .argument('[descriptor]', 'an mdb.yaml, JSON or ejb-jar.xml file', './mdb.yaml')
    .option('--json', 'print { beans, problems }')
    .action(check);
}
