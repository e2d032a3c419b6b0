import { MdbError } from '../../../beans/errors';
import { inspectDescriptor, type Descriptor } from '../../../descriptors';
import { isSettings } from '../../../descriptors/layer';
import { variablesOf } from '../../app/blueprint';
import { Environment } from './environment';
import type { TestOptions } from './options';
import { Rig } from './rig';

export type Descriptors = readonly (string | Descriptor)[];

/** A module that is written out in a test has no stored work to find again, so it needs no name of its own. */
function named(descriptors: Descriptors): Descriptors {
  const distinct = [...new Set(descriptors)];
  return descriptors.map((descriptor) => {
    if (!isSettings(descriptor) || descriptor.extends) return descriptor;
    const index = distinct.indexOf(descriptor);
    return { name: index === 0 ? 'test' : `test-${index + 1}`, ...descriptor };
  });
}

/** Each module gets the entries of `beans` that are its own. A name that none declares is left to the first to refuse. */
function optionsOfEach(descriptors: Descriptors, options: TestOptions): TestOptions[] {
  if (!options.beans || descriptors.length === 1) return descriptors.map(() => options);
  const declared = descriptors.map((descriptor) => {
    const { written } = inspectDescriptor(descriptor, { variables: variablesOf(options), modules: false });
    return Object.keys(written.beans ?? {});
  });
  const entries = Object.entries(options.beans);
  return declared.map((own, index) => {
    const isFor = (name: string): boolean => own.includes(name) || (index === 0 && !declared.flat().includes(name));
    return { ...options, beans: Object.fromEntries(entries.filter(([name]) => isFor(name))) };
  });
}

/** A rig for each descriptor, all in one new environment. None is open yet. */
export function rigsFor(descriptors: Descriptors, options: TestOptions, empty: boolean): Rig[] {
  if (!Array.isArray(descriptors) || descriptors.length === 0)
    throw new MdbError('MDB_BAD_ARGUMENT', 'Give a list of one or more descriptors');
  const environment = new Environment(options, empty);
  const each = optionsOfEach(descriptors, options);
  return named(descriptors).map((descriptor, index) => new Rig(environment, descriptor, each[index]!));
}

/** On failure nothing is left open. */
export async function openAll(rigs: Rig[]): Promise<void> {
  for (const [index, rig] of rigs.entries()) {
    try {
      await rig.open();
    } catch (error) {
      await stopAll(rigs.slice(0, index + 1));
      throw error;
    }
  }
}

export async function stopAll(rigs: Rig[]): Promise<void> {
  await Promise.all(rigs.map((rig) => rig.stop()));
}
