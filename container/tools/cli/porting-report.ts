import { printable } from '../../../beans/log';
import type { Application } from '../../../descriptors/java';
import { brokerName } from '../../../descriptors/java/listeners';
import { valueAt, type Settings } from '../../../descriptors/layer';
import type { Problem } from '../../../descriptors/model';
import { formatProblem, locate } from '../../../descriptors/problems';
import { counted, print, printTable } from './output';

const MAX_SKIPPED = 10;

/** What was mapped, and what needs a person. `problems` are those of the mdb.yaml that was written. */
export function printPortingReport(
  { draft, beans, workers, classes, findings, skipped }: Application,
  problems: Problem[],
): void {
  print(`\nMapped ${counted(beans.size, 'bean')} from ${counted(classes.sources.length, 'Java file')}:\n`);
  printTable(
    ['BEAN', 'KIND', 'FROM', 'WITH'],
    [...beans].map(([name, { type, element, listensWith }]) => {
      const bean = valueAt(draft.settings, ['beans', name]) as Settings;
      return [
        name,
        String(bean.kind ?? 'message-driven'),
        locate(listensWith ?? type ?? element),
        summaryOf(bean, draft, workers.get(name)),
      ];
    }),
  );
  if (skipped.length > 0) {
    const more = skipped.length > MAX_SKIPPED ? `, and ${skipped.length - MAX_SKIPPED} more` : '';
    print(`\nSkipped as tests or build output: ${printable(skipped.slice(0, MAX_SKIPPED).join(', '))}${more}`);
  }

  const notes = draft.notes.toSorted((a, b) => a.file.localeCompare(b.file) || (a.line ?? 0) - (b.line ?? 0));
  if (notes.length + problems.length + findings.length > 0) print('\nNeeds a person:');
  for (const { topic, remedy, places } of findings) {
    print(`\n${topic}: ${remedy}.`);
    for (const place of places) print(printable(`  ${locate(place)}: ${place.name}`));
  }
  if (notes.length + problems.length > 0) print('');
  for (const problem of [...notes, ...problems]) print(`${problem.severity}: ${formatProblem(problem)}`);
}

function summaryOf(
  { destination, schedule, asynchronous }: Settings,
  draft: Application['draft'],
  workers: string[] | undefined,
): string {
  return [
    destination && brokerName(destination, draft),
    workers && `also for ${workers.join(', ')}`,
    schedule && `scheduled: ${Object.keys(schedule).join(', ')}`,
    asynchronous && `asynchronous: ${(asynchronous as string[]).join(', ')}`,
  ]
    .filter(Boolean)
    .join('; ');
}
