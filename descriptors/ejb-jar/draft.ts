import { keyOf, type Layer, type Note, type Path, type Settings } from '../layer';
import type { Element } from './xml';

/** What would settle a note, and the bean it is about. */
interface Subject {
  bean?: string;
  settledBy?: Path[];
}

/** The layer that an ejb-jar.xml is being translated into. */
export class Draft implements Layer {
  readonly settings: Settings = Object.create(null) as Settings;
  readonly lines = new Map<string, number>();
  readonly notes: Note[] = [];

  constructor(readonly file: string) {}

  set(path: Path, value: unknown, { line }: Element): void {
    let parent = this.settings;
    for (const key of path.slice(0, -1)) parent = (parent[key] ??= Object.create(null)) as Settings;
    parent[path.at(-1)!] = value;
    for (let length = 1; length < path.length; length++) {
      const key = keyOf(path.slice(0, length));
      if (!this.lines.has(key)) this.lines.set(key, line);
    }
    this.lines.set(keyOf(path), line);
  }

  warn(at: Element, cause: string, remedy: string, subject: Subject = {}): void {
    this.notes.push({ file: this.file, line: at.line, severity: 'warning', cause, remedy, settledBy: [], ...subject });
  }

  error(at: Element, cause: string, remedy: string, subject: Subject = {}): void {
    this.notes.push({ file: this.file, line: at.line, severity: 'error', cause, remedy, settledBy: [], ...subject });
  }
}

/** One bean's part of the draft. Its paths start at the bean, and a note's `settledBy` is one of them. */
export class BeanDraft {
  constructor(
    readonly module: Draft,
    readonly name: string,
    readonly element: Element,
  ) {}

  get isListener(): boolean {
    return this.element.name === 'message-driven';
  }

  set(keys: Path, value: unknown, at: Element): void {
    this.module.set(['beans', this.name, ...keys], value, at);
  }

  warn(at: Element, cause: string, remedy: string, settledBy?: Path): void {
    this.module.warn(at, cause, remedy, this.subject(settledBy));
  }

  error(at: Element, cause: string, remedy: string, settledBy?: Path): void {
    this.module.error(at, cause, remedy, this.subject(settledBy));
  }

  private subject(keys?: Path): Subject {
    return { bean: this.name, settledBy: keys ? [['beans', this.name, ...keys]] : [] };
  }
}

/** A name without the prefix of the component's own environment. */
export function localName(name: string): string {
  return name.replace(/^java:comp\/env\//, '');
}

/** `other.jar#Name` is `Name`. */
export function linkTarget(link: string): string {
  return link.slice(link.lastIndexOf('#') + 1).trim();
}

export function groupBy<T>(items: T[], keyFor: (item: T) => string): Map<string, T[]> {
  const groups = new Map<string, T[]>();
  for (const item of items) {
    const key = keyFor(item);
    if (groups.has(key)) groups.get(key)!.push(item);
    else groups.set(key, [item]);
  }
  return groups;
}
