import { simpleName } from '../code';
import { JavaClass, type Layer } from '../layer';
import { unreadable } from '../problems';
import { spelling } from '../values';
import type { Variables } from '../variables';
import { readActivation } from './activation';
import { DestinationNames, type DestinationType } from './destinations';
import { BeanDraft, Draft, groupBy } from './draft';
import { beansByInterface, readBeanReferences, readEnvEntries } from './environment';
import { applyDefaultInterceptors, applyInterceptors, readBindings } from './interceptors';
import { applyTransactions, readAssignments } from './transactions';
import { reportIgnored } from './unsupported';
import { parseXml, type Element } from './xml';

export interface EjbJar extends Layer {
  /** By listener, for those whose type the file states, with or without a destination. */
  destinationTypes: Map<string, DestinationType>;
}

/** Translates an ejb-jar.xml of any version into the keys of mdb.yaml. It follows no schema, as few real files do. */
export function readEjbJar(file: string, bytes: Buffer, variables: Variables): EjbJar {
  const root = parseXml(file, bytes, variables);
  if (root.name !== 'ejb-jar') {
    throw unreadable({ file, line: root.line }, `the root element is <${root.name}>`, 'name an ejb-jar.xml');
  }
  const draft = new Draft(file);
  const moduleName = root.first('module-name');
  if (moduleName) draft.set(['name'], moduleName.text, moduleName);

  const declared = declaredBeans(root, draft);
  const beans = declared.filter(hasCounterpart);
  const leftOut = new Set(declared.map(({ name }) => name));
  for (const { name } of beans) leftOut.delete(name);

  const scope = { destinations: new DestinationNames(draft), subscriptions: new Set<string>() };
  const destinationTypes = new Map<string, DestinationType>();
  const assignments = readAssignments(root, draft);
  const bindings = readBindings(root);
  const defaults = applyDefaultInterceptors(draft, bindings.get('*') ?? []);
  const byInterface = beansByInterface(declared);
  scope.destinations.readDeclarations(root);
  for (const bean of beans) {
    readIdentity(bean);
    const transactional = applyTransactions(bean, assignments.get(bean.name) ?? []);
    applyInterceptors(bean, bindings.get(bean.name) ?? [], defaults);
    readEnvEntries(bean);
    readBeanReferences(bean, byInterface, leftOut);
    scope.destinations.readReferences(bean);
    if (!bean.isListener) continue;
    const type = readActivation(bean, scope, transactional);
    if (type) destinationTypes.set(bean.name, type);
    if (!transactional) {
      const cause = 'a message is acknowledged even when this listener throws, where Java would deliver it again';
      bean.warn(bean.element, cause, 'set acknowledge in mdb.yaml: onSuccess as in Java, or always', ['acknowledge']);
    }
  }
  scope.destinations.finish();
  readApplicationExceptions(root, draft);

  const names = new Set(declared.map(({ name }) => name));
  const mentions = [
    ...[...assignments].map(([name, [first]]) => ({ name, at: first!.at })),
    ...[...bindings].filter(([name]) => name !== '*').map(([name, [first]]) => ({ name, at: first! })),
  ];
  for (const { name, at } of mentions.filter(({ name }) => !names.has(name))) {
    const cause = `<${at.name}> is about the bean ${name}, which this file does not declare, and is ignored`;
    draft.warn(at, cause, 'annotations are not read: declare the bean here, or set its keys in mdb.yaml');
  }
  reportNamesakes(beans);
  reportIgnored(root, beans, draft);
  return Object.assign(draft, { destinationTypes });
}

function declaredBeans(root: Element, draft: Draft): BeanDraft[] {
  const beans = new Map<string, BeanDraft>();
  for (const element of root.all('enterprise-beans').flatMap(({ children }) => children)) {
    if (!['session', 'message-driven', 'entity'].includes(element.name)) continue;
    const name = element.textOf('ejb-name');
    const twin = beans.get(name ?? '');
    if (!name) draft.error(element, `a <${element.name}> has no <ejb-name>`, 'give it one');
    else if (twin) twin.error(element, `the name is already used on line ${twin.element.line}`, 'rename one of them');
    else beans.set(name, new BeanDraft(draft, name, element));
  }
  return [...beans.values()];
}

function hasCounterpart(bean: BeanDraft): boolean {
  const { element } = bean;
  const leaveOut = (what: string, remedy: string): false => {
    bean.warn(element, `${what} has no counterpart here, and is not deployed`, remedy, []);
    return false;
  };
  if (element.name === 'entity') return leaveOut('an entity bean', 'reach its table through ctx.db');
  if (spelling(element.textOf('session-type'), ['Stateful'])) {
    return leaveOut('a stateful session bean', 'keep its state in the database, behind a stateless bean');
  }
  const listens = element.textOf('messaging-type');
  if (listens && !/^((javax|jakarta)\.jms\.)?MessageListener$/i.test(listens)) {
    return leaveOut(`a listener of the type ${listens}`, 'have its source send JMS messages');
  }
  return true;
}

function readIdentity(bean: BeanDraft): void {
  const { element } = bean;
  bean.set([], Object.create(null), element);
  const javaClass = element.first('ejb-class');
  if (javaClass) bean.set(['module'], new JavaClass(javaClass.text), javaClass);
  if (bean.isListener) return;

  const type = element.first('session-type');
  bean.set(['kind'], type?.text ?? 'stateless', type ?? element);
  if (!type) {
    bean.warn(element, 'the session bean has no type, and is taken to be stateless', 'set kind in mdb.yaml', ['kind']);
  } else if (spelling(type.text, ['Singleton']) && !spelling(element.textOf('concurrency-management-type'), ['Bean'])) {
    bean.warn(type, 'calls to a singleton may overlap here, where Java takes a lock', 'guard its state', ['kind']);
  }
}

/** Classes are found by their last segment, so two of one name would silently become one. */
function reportNamesakes(beans: BeanDraft[]): void {
  const classOf = (bean: BeanDraft): string => bean.element.textOf('ejb-class') ?? '';
  for (const [name, [first, ...others]] of groupBy(beans.filter(classOf), (bean) => simpleName(classOf(bean)))) {
    for (const bean of others.filter((other) => classOf(other) !== classOf(first!))) {
      const cause = `${classOf(bean)} and ${classOf(first!)} would both be ${name}.ts`;
      bean.error(bean.element, cause, "set this bean's module in mdb.yaml", ['module']);
    }
  }
}

function readApplicationExceptions(root: Element, draft: Draft): void {
  const entries = root.all('assembly-descriptor', 'application-exception');
  const flags = (entry: Element): { rollback: string; inherited: string } => ({
    rollback: entry.textOf('rollback')?.toLowerCase() ?? 'false',
    inherited: entry.textOf('inherited')?.toLowerCase() ?? 'true',
  });
  for (const [name, group] of groupBy(entries, (entry) => simpleName(entry.textOf('exception-class') ?? ''))) {
    const [first] = group as [Element];
    if (!name) {
      draft.warn(first, 'an application-exception has no class, and is ignored', 'give it an exception-class');
      continue;
    }
    const path = ['applicationErrors', name];
    draft.set(path, flags(first), first);
    const other = group.find((entry) => JSON.stringify(flags(entry)) !== JSON.stringify(flags(first)));
    if (other) {
      const cause = `errors are matched by the name ${name}, which line ${first.line} declares differently`;
      draft.error(other, cause, `set applicationErrors.${name} in mdb.yaml`, { settledBy: [path] });
    }
  }
}
