import { basename, dirname } from 'node:path';
import type { Draft } from '../../ejb-jar/draft';
import type { Origin } from '../../model';
import { listOf } from '../../problems';
import { substituteEarly } from '../../variables';
import { UNDECIDED } from '../listeners';
import { activeProfiles, holds } from './profiles';
import { relaxed, type PropertySet } from './property-files';

/** Ends a property that refers to itself. */
const MAX_EXPANSIONS = 100;

/** The text with each variable's default in its place, unless something in it is still open. */
export function byDefault(text: string | undefined): string | undefined {
  const settled = text === undefined ? undefined : substituteEarly(text, {});
  return settled === undefined || /[$#]\{/.test(settled) ? undefined : settled.trim();
}

/** Fills in Spring's placeholders from a module's application files. The others become variables of mdb.yaml. */
export class Placeholders {
  private readonly applying: PropertySet[];

  constructor(
    private readonly sets: PropertySet[],
    private readonly draft: Draft,
  ) {
    const rank = ({ file, profiles }: PropertySet): number =>
      4 * Math.sign(profiles.length) + 2 * Number(basename(dirname(file)) === 'config') + Number(/ties$/.test(file));
    const files = sets.filter(({ isApplication }) => isApplication).sort((a, b) => rank(a) - rank(b));
    const always = files.filter(({ profiles }) => profiles.length === 0);
    const byProfile = [...new Set(files.map(({ module }) => module))].flatMap((module) => {
      const active = activeProfiles((key) => byDefault(valueIn(always, module, `spring.profiles.${key}`)));
      const own = files.filter((set) => set.module === module && set.profiles.some((one) => holds(one, active)));
      const place = ({ profiles }: PropertySet): number => active.findLastIndex((name) => profiles.includes(name));
      return own.sort((a, b) => place(a) - place(b));
    });
    this.applying = [...always, ...byProfile];
  }

  resolve(text: string, module: string, at: Origin): string {
    let expansions = 0;
    const expand = (text: string): string =>
      replacePlaceholders(text, (content) => {
        if (++expansions > MAX_EXPANSIONS) return UNDECIDED;
        const [, written = '', fallback] = /^((?:\$\{[^{}]*\}|[^:])*)(?::(.*))?$/s.exec(content)!;
        const key = expand(written).trim();
        const value = this.valueOf(key, module);
        this.report(key, value, fallback, module, at);
        if (value !== undefined) return expand(value);
        const variable = /^[A-Za-z_]\w*$/.test(key) ? key : key.toUpperCase().replace(/\W+|^(?=\d)/g, '_');
        return `\${${variable}${fallback === undefined ? '' : `:-${expand(fallback)}`}}`;
      });
    return expand(text);
  }

  /** Whether each of two modules is an application of its own. */
  areApart(one: string, other: string): boolean {
    return [one, other].every((module) => this.applying.some((set) => set.module === module));
  }

  /** A module with no application file is a library, and takes what the modules that have one agree on. */
  private valueOf(key: string, module: string): string | undefined {
    const values = new Set(this.modulesOf(module).map((one) => valueIn(this.applying, one, key)));
    values.delete(undefined);
    const [value] = values;
    // Maven fills in @name@.
    return values.size > 1 || /@[\w.-]+@/.test(value ?? '') ? undefined : value;
  }

  private modulesOf(module: string): string[] {
    const modules = new Set(this.applying.map((set) => set.module));
    return modules.has(module) ? [module] : [...modules];
  }

  private report(
    key: string,
    value: string | undefined,
    fallback: string | undefined,
    module: string,
    at: Origin,
  ): void {
    const modules = this.modulesOf(module);
    const others = this.sets.filter((set) => {
      const other = set.values.get(relaxed(key));
      if (other === undefined || other === (value ?? fallback)) return false;
      if (value === undefined) return !set.isApplication || modules.includes(set.module);
      return set.isApplication && modules.includes(set.module) && !this.applying.includes(set);
    });
    const places = [
      ...new Set(others.map(({ file, profiles }) => `${basename(file)}${profiles.map((p) => ` (${p})`)}`)),
    ];
    const where = listOf(places.slice(0, 3), 'and');
    if (value === undefined && fallback === undefined && /\W/.test(key)) {
      const cause = `no application file settles ${key}, so it is left as a variable`;
      this.draft.warn(at, cause, `set the variable, or write its value in mdb.yaml${where && `; see ${where}`}`);
    } else if (where) {
      this.draft.warn(at, `${key} has another value in ${where}`, 'confirm the setting in mdb.yaml');
    }
  }
}

/** Replaces each outermost `${...}`, whose content may have braces of its own. */
function replacePlaceholders(text: string, replace: (content: string) => string): string {
  let result = '';
  let [depth, start, end] = [0, 0, 0];
  for (const { 0: brace, index } of text.matchAll(/\$?\{|\}/g)) {
    if (depth === 0 && brace !== '${') continue;
    if (depth === 0) start = index;
    depth += brace === '}' ? -1 : 1;
    if (depth > 0) continue;
    result += text.slice(end, start) + replace(text.slice(start + 2, index));
    end = index + 1;
  }
  return result + text.slice(end);
}

function valueIn(sets: PropertySet[], module: string, key: string): string | undefined {
  return sets.findLast((set) => set.module === module && set.values.has(relaxed(key)))?.values.get(relaxed(key));
}
