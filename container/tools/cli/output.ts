import { printable } from '../../../beans/log';

export { counted } from '../../util/words';

export function print(line: string): void {
  process.stdout.write(`${line}\n`);
}

/** On standard error, since standard output is for a command's result. */
export function printNote(line: string): void {
  process.stderr.write(`${printable(line)}\n`);
}

export function printWarning(line: string): void {
  printNote(`warning: ${line}`);
}

export function printJson(value: unknown): void {
  print(JSON.stringify(value, undefined, 2));
}

export function printTable(heading: string[], rows: unknown[][]): void {
  const cells = [heading, ...rows].map((row) => row.map((cell) => printable(String(cell ?? ''))));
  const widths = heading.map((_, column) => cells.reduce((widest, row) => Math.max(widest, row[column]!.length), 0));
  for (const row of cells)
    print(
      row
        .map((cell, column) => cell.padEnd(widths[column]!))
        .join('  ')
        .trimEnd(),
    );
}

export function shortened(text: string | null, longest: number): string {
  return text && text.length > longest ? `${text.slice(0, longest - 3)}...` : (text ?? '');
}
