import { existsSync } from 'node:fs';
import { basename, extname, join, relative, resolve, sep } from 'node:path';
import { Document, type Scalar } from 'yaml';
import { MdbError } from '../../beans/errors';
import { inspectDescriptor } from '../../descriptors';
import { simpleName } from '../../descriptors/code';
import { readEjbJar, type EjbJar } from '../../descriptors/ejb-jar';
import { JavaClass, valueAt } from '../../descriptors/layer';
import type { BeanModel, CodeRef, ModuleModel } from '../../descriptors/model';
import { readBytes } from '../../descriptors/text';
import { connectionLines, projectName, SCHEMA_LINE, type Files } from './files';
import { className, isIdentifier, skeleton, type Role } from './skeleton';

/** An mdb.yaml that extends the ejb-jar.xml with what it leaves out, and a skeleton for each class. */
export function portFiles(file: string, folder: string): Files {
  if (!/\.xml$/i.test(file)) throw new MdbError('MDB_DESCRIPTOR', `${file} is not an XML file; name an ejb-jar.xml`);
  const { model } = inspectDescriptor(file, { modules: false });
  const ejbJar = readEjbJar(file, readBytes(file, { file }), process.env);
  const classes = new Classes(folder);
  const modules = new Map(model.beans.map((bean) => [bean.name, classes.addBean(bean, javaClassOf(bean, ejbJar))]));
  return new Map([['mdb.yaml', descriptor(model, ejbJar, modules, folder)], ...classes.skeletons()]);
}

function javaClassOf({ name }: BeanModel, { settings }: EjbJar): string {
  const module = valueAt(settings, ['beans', name, 'module']);
  return module instanceof JavaClass ? module.name : className(name);
}

/** Gives each Java class one file. */
class Classes {
  private readonly names = new Map<string, string>();
  private readonly taken = new Set<string>();
  private readonly roles = new Map<string, Role>();

  constructor(private readonly folder: string) {}

  /** Returns the bean's `module`. */
  addBean(bean: BeanModel, javaClass: string): string {
    const name = this.names.get(javaClass) ?? this.freeName(className(simpleName(javaClass)));
    this.names.set(javaClass, name);
    const role = this.role(name);
    role.listener ||= bean.kind === 'message-driven';
    role.beanManaged ||= bean.transactionType === 'Bean';
    for (const method of Object.keys({ ...bean.methods, ...bean.methodInterceptors })) role.methods.add(method);
    for (const code of [bean.interceptors, ...Object.values(bean.methodInterceptors)].flat()) this.addInterceptor(code);
    return `./${this.fileOf(name)}`;
  }

  skeletons(): [string, string][] {
    return [...this.roles].map(([name, role]) => [this.fileOf(name), skeleton(name, role)]);
  }

  /** An interceptor is found by its name alone, so its file can have no other. */
  private addInterceptor(code: CodeRef): void {
    const name = 'path' in code ? basename(code.path, extname(code.path)) : '';
    if (isIdentifier(name)) this.role(name).interceptor = true;
  }

  /** Some file systems ignore letter case. */
  private freeName(wanted: string): string {
    let name = wanted;
    for (let count = 2; this.taken.has(name.toLowerCase()); count++) name = `${wanted}${count}`;
    this.taken.add(name.toLowerCase());
    return name;
  }

  private role(name: string): Role {
    if (!this.roles.has(name)) {
      this.roles.set(name, { listener: false, interceptor: false, beanManaged: false, methods: new Set() });
    }
    return this.roles.get(name)!;
  }

  /** A class that is already ported keeps its file. */
  private fileOf(name: string): string {
    const ported = [`${name}.ts`, `${name}.js`, `beans/${name}.js`].find((file) => existsSync(join(this.folder, file)));
    return ported ?? `beans/${name}.ts`;
  }
}

function descriptor(model: ModuleModel, ejbJar: EjbJar, modules: Map<string, string>, folder: string): string {
  const base = relative(resolve(folder), resolve(ejbJar.file)).replaceAll(sep, '/');
  const name = ejbJar.settings.name ? model.name : projectName(folder);
  const head = new Document({ name, extends: base.startsWith('../') ? base : `./${base}` });

  const body = new Document({});
  const set = (path: string[], value: string, comment?: string): void => {
    const node = body.createNode(value) as Scalar;
    if (comment) node.comment = ` ${comment}`;
    body.setIn(path, node);
  };
  for (const [alias, target] of Object.entries((ejbJar.settings.destinations ?? {}) as Record<string, string>)) {
    const guessed = ejbJar.notes.some(({ settledBy }) =>
      settledBy.some(([key, name]) => key === 'destinations' && name === alias),
    );
    if (guessed && target.startsWith('/')) set(['destinations', alias], target, "TODO: confirm the broker's name");
  }
  for (const bean of model.beans) {
    const at = (key: string): string[] => ['beans', bean.name, key];
    set(at('module'), modules.get(bean.name)!);
    if (bean.kind !== 'message-driven') continue;
    if (valueAt(ejbJar.settings, at('destination')) === undefined) {
      const type = ejbJar.destinationTypes.get(bean.name) ?? 'queue';
      set(at('destination'), `/${type}/${className(bean.name)}`, 'TODO: ejb-jar.xml names none');
    }
    if (bean.transactionType === 'Bean' || bean.transactionAttribute === 'NotSupported') {
      set(at('acknowledge'), 'onSuccess', 'as in Java, a message comes back after a throw');
    }
  }
  const rest = model.beans.length > 0 ? body.toString({ lineWidth: 0 }) : '';
  return `${SCHEMA_LINE}\n${head.toString({ lineWidth: 0 })}${connectionLines(projectName(folder))}\n${rest}`;
}
