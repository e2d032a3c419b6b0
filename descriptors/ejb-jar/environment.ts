import { simpleName } from '../code';
import { quote } from '../problems';
import { linkTarget, localName, type BeanDraft } from './draft';
import type { Element } from './xml';

const INTEGER_BITS = new Map(Object.entries({ byte: 8, short: 16, int: 32, integer: 32, long: 64 }));
const VIEWS = ['local', 'remote', 'business-local', 'business-remote', 'home', 'local-home'];

export function readEnvEntries(bean: BeanDraft): void {
  for (const entry of bean.element.all('env-entry')) {
    const name = localName(entry.textOf('env-entry-name') ?? '');
    const [value] = entry.all('env-entry-value');
    const lookup = entry.first('lookup-name');
    const keys = ['env', name];
    if (!name) {
      bean.warn(entry, 'an env-entry has no name, and is ignored', 'give it an env-entry-name');
    } else if (lookup && value) {
      bean.error(entry, `the env-entry ${name} has both a value and a lookup-name`, 'keep one of the two', keys);
    } else if (lookup) {
      bean.guess(lookup, `the env-entry ${name} is looked up in JNDI, so it has no value`, 'set it in mdb.yaml', keys);
    } else if (value) {
      const type = simpleName(entry.textOf('env-entry-type') ?? 'String');
      const typed = value.text.includes('${') ? value.written : convert(value, type.toLowerCase());
      // The value is not quoted, since it may be a password.
      if (typed === undefined) bean.error(value, `the env-entry ${name} is not a valid ${type}`, 'correct it', keys);
      else bean.set(keys, typed, value);
    }
  }
}

/** Classes and enums stay names, and a long that a number cannot hold stays digits. */
function convert({ text, rawText, written }: Element, type: string): string | number | boolean | undefined {
  const bits = INTEGER_BITS.get(type);
  if (bits) {
    if (!/^[+-]?\d{1,20}$/.test(text) || BigInt.asIntN(bits, BigInt(text)) !== BigInt(text)) return undefined;
    return Number.isSafeInteger(Number(text)) ? Number(text) : text;
  }
  if (type === 'double' || type === 'float') {
    const number = Number(text.replace(/[fd]$/i, '') || NaN);
    return Number.isFinite(number) && !/^0[box]/i.test(text) ? number : undefined;
  }
  if (type === 'boolean') return /^(true|false)$/i.test(text) ? text.toLowerCase() === 'true' : undefined;
  if (type === 'character' || type === 'char') return [text, rawText].find(({ length }) => length === 1);
  return written;
}

/** The names by which an `ejb-ref` without a link may mean a bean: its interfaces. */
export function beansByInterface(beans: BeanDraft[]): Map<string, string[]> {
  const index = new Map<string, string[]>();
  for (const { name, element } of beans) {
    for (const { text } of VIEWS.flatMap((view) => element.all(view))) {
      index.set(text, [...new Set([...(index.get(text) ?? []).slice(0, 1), name])]);
    }
  }
  return index;
}

/** `leftOut` are the beans that already have a warning. */
export function readBeanReferences(bean: BeanDraft, byInterface: Map<string, string[]>, leftOut: Set<string>): void {
  for (const at of [...bean.element.all('ejb-ref'), ...bean.element.all('ejb-local-ref')]) {
    const name = localName(at.textOf('ejb-ref-name') ?? '');
    const link = at.textOf('ejb-link') ?? at.textOf('lookup-name') ?? at.textOf('mapped-name');
    const matches = VIEWS.map((view) => byInterface.get(at.textOf(view) ?? '')).find((names) => names?.length === 1);
    // A portable JNDI name ends in /BEAN, or in /BEAN!INTERFACE.
    const target = link ? linkTarget(link).split('!')[0]!.split('/').at(-1) : matches?.[0];
    if (name && target && !leftOut.has(target)) bean.set(['references', name], target, at);
    if (name && !target) {
      const cause = `the reference ${quote(name)} is linked to no bean`;
      bean.warn(at, cause, 'name its bean under references in mdb.yaml', ['references', name]);
    }
  }
}
