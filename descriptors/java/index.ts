import { Draft } from '../ejb-jar/draft';
import { translate, type Surroundings } from '../ejb-jar/translate';
import { valueAt, type Settings } from '../layer';
import { DescriptorError, listOf, locate, unreadable } from '../problems';
import { Annotations } from './annotations';
import { assemble, type JavaBean } from './assembly';
import { Classes, inside } from './classes';
import { dropUnknownEntries, shareEntries } from './environment';
import { findingsIn, FOREIGN, REGISTERED, type Finding } from './findings';
import { mergeWorkers, normalise, spellOutDefaults, type Remark } from './listeners';
import { Modules } from './modules';
import { readSpring } from './spring';
import { readTree, type Tree } from './tree';

/** A Java application in the keys of mdb.yaml, with what its skeletons and its report need to know. */
export interface Application {
  /** Its notes are what needs a person. */
  draft: Draft;
  /** The `module-name`, if the application has exactly one. */
  name: string | undefined;
  /** The beans that are in the draft. */
  beans: Map<string, JavaBean>;
  /** The identical listeners that each bean stands for, beside itself. */
  workers: Map<string, string[]>;
  remarks: Remark[];
  classes: Classes;
  findings: Finding[];
  skipped: string[];
}

/** Reads the sources and descriptors under a folder. It throws a `DescriptorError` if they have no bean to port. */
export async function readApplication(folder: string, fileNameOf: Surroundings['fileNameOf']): Promise<Application> {
  const draft = new Draft(folder);
  const tree = await readTree(folder, draft);
  const classes = new Classes(tree.sources);
  const annotations = new Annotations(classes, draft);
  const { root, beans, ...surroundings } = assemble(new Modules(tree.descriptors, annotations), annotations);
  translate(root, draft, { ...surroundings, fileNameOf });

  const settings = new Map(Object.entries((draft.settings.beans ?? {}) as Record<string, Settings>));
  for (const [name, bean] of settings) {
    normalise(name, bean, beans.get(name)!, draft);
    dropUnknownEntries(name, bean, beans.get(name)!, draft);
  }
  shareEntries([...settings.values()], draft);
  const workers = mergeWorkers(settings, beans, classes, draft);
  const remarks = [...settings].flatMap(([name, bean]) => spellOutDefaults(name, bean, beans.get(name)!, draft));
  draft.settings.beans = Object.assign(Object.create(null), Object.fromEntries(settings));
  for (const [name, bean] of beans) if (settings.has(name)) reportMissingCode(name, bean, classes, draft);
  remarks.push(...readSpring(tree, annotations, beans));
  const findings = findingsIn(tree, classes, [...beans.values()]);
  for (const name of beans.keys()) if (!valueAt(draft.settings, ['beans', name])) beans.delete(name);
  if (beans.size === 0) throw noBean(folder, tree, findings, draft);

  // A person reads what is written before it runs.
  for (const note of draft.guesses) note.severity = 'warning';
  const gone = new Set([...workers.values()].flat());
  // An annotation in a superclass is read once for each bean, and acknowledge has been set since its note was made.
  const distinct = new Map(draft.notes.splice(0).map((note) => [JSON.stringify(note), note]));
  for (const note of distinct.values()) {
    const isMet = note.settledBy.some((path) => path.at(-1) === 'acknowledge' && valueAt(draft.settings, path));
    if (!isMet && !gone.has(note.bean ?? '')) draft.notes.push(note);
  }
  const [name, other] = [...tree.descriptors.values()].flat().flatMap((one) => one.textOf('module-name') ?? []);
  return {
    draft,
    name: other ? undefined : name,
    beans,
    workers,
    remarks,
    classes,
    findings: [...findings, ...injectedFindings(beans)],
    skipped: tree.skipped,
  };
}

function reportMissingCode(bean: string, { type, element }: JavaBean, classes: Classes, draft: Draft): void {
  const remedy = 'add that source and import again, or complete the bean by hand';
  if (!type)
    return draft.warn(element, 'its class is not in the tree, so its methods and annotations are not known', remedy, {
      bean,
    });
  const [top] = classes.lineage(type);
  if (!top?.superclass || top.superclass === 'Object') return;
  const cause = `its superclass ${classes.qualify(top.superclass, inside(top))} is not in the tree, so what it inherits is not known`;
  draft.warn(top, cause, remedy, { bean });
}

function injectedFindings(beans: Map<string, JavaBean>): Finding[] {
  const injections = [...beans.values()].flatMap((bean) => bean.injections);
  const finding = (kind: string, topic: string, remedy: string): Finding[] => {
    const places = injections
      .filter((one) => one.kind === kind)
      .map(({ at: { file, line }, type, name }) => ({ file, line, name: `${type} ${name}` }));
    const distinct = new Map(places.map((place) => [JSON.stringify(place), place]));
    return places.length > 0 ? [{ topic, remedy, places: [...distinct.values()] }] : [];
  };
  return [
    ...finding(
      'resource',
      'Resources',
      'use ctx.db for a DataSource, and add a factory under resources in mdb.yaml for any other',
    ),
    ...finding(
      'cdi',
      'CDI beans that are injected',
      'import them as ordinary modules, or add a factory under resources in mdb.yaml',
    ),
  ];
}

function noBean(
  folder: string,
  { sources, descriptors, skipped }: Tree,
  findings: Finding[],
  draft: Draft,
): DescriptorError {
  const foreign = findings.find(({ topic }) => topic === REGISTERED || topic === FOREIGN)?.places[0];
  const reasons = [
    sources.length === 0 && descriptors.size === 0
      ? 'it has no Java source and no ejb-jar.xml that can be read'
      : `none of its Java files (${sources.length}) has a bean's annotation, and no ejb-jar.xml declares one`,
    ...(foreign ? [`a listener such as that at ${locate(foreign)} (${foreign.name}) is not imported`] : []),
    ...(skipped.length > 0 ? [`tests and build output were skipped (${listOf(skipped.slice(0, 3), 'and')})`] : []),
  ];
  const remedy =
    "name the folder with the application's sources, unpacked, or write mdb.yaml by hand, starting from mdb init";
  const { problems } = unreadable({ file: folder }, `no bean was found: ${reasons.join('; ')}`, remedy);
  return new DescriptorError([...draft.notes, ...problems]);
}
