import { relative, resolve, sep } from 'node:path';
import { readApplication, type Application } from '../../../descriptors/java';
import { locate } from '../../../descriptors/problems';
import { projectName, type Files } from './files';
import { descriptorOf } from './java-descriptor';
import { addSkeletons, errorsSkeleton, type Locate } from './java-skeletons';
import { Skeletons } from './skeletons';

export interface Port {
  application: Application;
  files: Files;
}

/** An mdb.yaml and skeletons, to be written to `folder`, for the Java application under `sources`. */
export async function portApplication(sources: string, folder: string): Promise<Port> {
  const skeletons = new Skeletons(folder);
  const errorsFile = `beans/${skeletons.nameOf('ApplicationErrors')}.ts`;
  const application = await readApplication(sources, (javaClass) => skeletons.nameOf(javaClass));
  // Relative to the Java tree, so that what is written holds on any machine.
  const inTree: Locate = ({ file, line }) =>
    locate({ file: relative(resolve(sources), resolve(file)).replaceAll(sep, '/'), line });
  addSkeletons(application, skeletons, inTree);
  const descriptor = descriptorOf(application, projectName(application.name ?? sources), skeletons, inTree);
  const files: Files = new Map([['mdb.yaml', descriptor], ...skeletons.files()]);
  const errors = errorsSkeleton(application, inTree);
  if (errors) files.set(errorsFile, errors);
  return { application, files };
}
