import { relative, resolve, sep } from 'node:path';
import { Document } from 'yaml';
import { MdbError } from '../../../beans/errors';
import { printable } from '../../../beans/log';
import { inspectDescriptor } from '../../../descriptors';
import { simpleName } from '../../../descriptors/code';
import { NO_BEAN, readEjbJar } from '../../../descriptors/ejb-jar';
import type { Draft } from '../../../descriptors/ejb-jar/draft';
import { valueAt, type Path, type Settings } from '../../../descriptors/layer';
import type { ModuleModel } from '../../../descriptors/model';
import { unreadable } from '../../../descriptors/problems';
import { readBytes } from '../../../descriptors/text';
import { connectionLines, projectName, SCHEMA_LINE, type Files } from './files';
import { className, isIdentifier } from './skeleton';
import { interceptorsIn, javaClassOf, Skeletons, UNTIL_PORTED } from './skeletons';

/** An mdb.yaml that extends the ejb-jar.xml with what it leaves out, and a skeleton for each class. */
export function portFiles(file: string, folder: string): Files {
  if (!/\.xml$/i.test(file)) {
    throw new MdbError(
      'MDB_DESCRIPTOR',
      `${file} is neither a folder nor an XML file; name the folder with the application's sources, or an ejb-jar.xml`,
    );
  }
  const { model } = inspectDescriptor(file, { modules: false });
  const ejbJar = readEjbJar(file, readBytes(file, { file }), process.env);
  const empty = ejbJar.notes.find(({ cause }) => cause === NO_BEAN.cause);
  if (empty) throw unreadable({ file }, empty.cause, empty.remedy);
  const skeletons = new Skeletons(folder);
  const modules = new Map<string, string>();
  for (const { name } of model.beans) {
    const bean = valueAt(ejbJar.settings, ['beans', name]) as Settings;
    const ported = skeletons.nameOf(javaClassOf(name, bean));
    skeletons.addBean(ported, bean);
    modules.set(name, ported);
  }
  // An interceptor is found by its name alone, so its file can have no other.
  for (const name of interceptorsIn(ejbJar.settings).map(simpleName).filter(isIdentifier)) {
    skeletons.addInterceptor(name, ejbJar.settings);
  }
  return new Map([['mdb.yaml', descriptor(model, ejbJar, modules, skeletons, folder)], ...skeletons.files()]);
}

function descriptor(
  model: ModuleModel,
  ejbJar: Draft,
  modules: Map<string, string>,
  skeletons: Skeletons,
  folder: string,
): string {
  const base = relative(resolve(folder), resolve(ejbJar.file)).replaceAll(sep, '/');
  const name = ejbJar.settings.name ? model.name : projectName(folder);
  const head = new Document({ name, extends: base.startsWith('../') ? base : `./${base}` });

  const body = new Document({});
  const set = (path: Path, value: unknown, comment?: string): void => {
    const node = body.createNode(value, { flow: true });
    if (comment) node.comment = ` ${printable(comment)}`;
    body.setIn(path, node);
  };
  for (const { settledBy, cause } of ejbJar.guesses) {
    const path = settledBy.findLast(([key]) => key === 'destinations') ?? settledBy[0]!;
    const value = valueAt(ejbJar.settings, path);
    if (value !== undefined) set(path, value, `TODO: confirm this; ${cause}`);
  }
  for (const bean of model.beans) {
    const at = (key: string): string[] => ['beans', bean.name, key];
    const ported = modules.get(bean.name)!;
    set(at('module'), `./${skeletons.fileOf(ported)}`);
    if (bean.kind !== 'message-driven') continue;
    if (!skeletons.isPorted(ported)) set(at('paused'), true, UNTIL_PORTED);
    if (valueAt(ejbJar.settings, at('destination')) === undefined) {
      const type = ejbJar.destinationTypes.get(bean.name) ?? 'queue';
      set(at('destination'), `/${type}/${className(bean.name)}`, 'TODO: ejb-jar.xml names none');
    }
    if (bean.transactionType === 'Bean') {
      set(at('acknowledge'), 'onSuccess', 'as in Java, a message comes back after a throw');
    }
  }
  const rest = model.beans.length > 0 ? body.toString({ lineWidth: 0 }) : '';
  return `${SCHEMA_LINE}\n${head.toString({ lineWidth: 0 })}${connectionLines(projectName(folder))}\n${rest}`;
}
