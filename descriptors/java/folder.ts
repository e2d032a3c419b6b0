import { readdirSync, type Dirent } from 'node:fs';
import { basename, dirname, join, relative, sep } from 'node:path';
import { isFile } from '../code';
import type { Draft } from '../ejb-jar/draft';
import { unreadable } from '../problems';
import { PROPERTY_FILES } from './spring/property-files';

const MAX_FILES = 100_000;
const BUILD_FILES = /^(pom\.xml|build\.gradle(\.kts)?|build\.xml|\.project)$/;
const SOURCE_FOLDERS = /^(src|source|ejbModule)$/i;
const OUTPUT = /^(target|build|out|bin|dist|classes)$/;
const TESTS = /^(.*-)?(tests?|itests?|testsuite|testFixtures|test-(src|classes))$|^[a-z]+Tests?$/;

export interface FoundFile {
  file: string;
  /** The folder of its module. */
  module: string;
  /** The outermost folder around it that is named like tests or build output. */
  skippedAs: string | undefined;
}

/** The Java, XML and property files under a folder, in the same order everywhere. */
export function filesUnder(root: string, draft: Draft): FoundFile[] {
  const found: FoundFile[] = [];
  const visit = (folder: string, outerModule: string, outerSkipped: string | undefined): void => {
    const entries = entriesOf(folder, draft);
    const name = folder === root ? '' : basename(folder);
    const built = entries.some((entry) => BUILD_FILES.test(entry.name));
    const skipped =
      (OUTPUT.test(name) && !built) || TESTS.test(name) || (name === 'it' && basename(dirname(folder)) === 'src');
    const skippedAs = outerSkipped ?? (skipped ? folder : undefined);
    const hasSources = entries.some((entry) => entry.isDirectory() && SOURCE_FOLDERS.test(entry.name));
    // Below a source folder, `source` is a package.
    const inSources = relative(outerModule, folder)
      .split(sep)
      .some((part) => SOURCE_FOLDERS.test(part));
    const module = built || (hasSources && !inSources) ? folder : outerModule;
    for (const entry of entries) {
      const path = join(folder, entry.name);
      if (entry.name.startsWith('.') || entry.name === 'node_modules') continue;
      if (entry.isDirectory()) visit(path, module, skippedAs);
      else if (entry.isSymbolicLink() && !isFile(path)) {
        if (!skippedAs)
          draft.warn({ file: path }, 'this link is not followed', 'if it leads to sources, copy them here');
      } else if (/\.(java|xml|xmi)$/i.test(entry.name) || PROPERTY_FILES.test(entry.name))
        found.push({ file: path, module, skippedAs });
      if (found.length > MAX_FILES) {
        throw unreadable({ file: root }, `the folder has over ${MAX_FILES} files`, "name one application's folder");
      }
    }
  };
  visit(root, root, undefined);
  return found;
}

/** A folder such as `test` or `out` may just as well be a part of the file's package. */
export function isInPackage(folder: string, file: string, text: string): boolean {
  const segments = /^[ \t]*package\s+([^;\s]+)\s*;/m.exec(text)?.[1]!.split('.') ?? [];
  return dirname(file).split(sep).length - folder.split(sep).length < segments.length;
}

function entriesOf(folder: string, draft: Draft): Dirent[] {
  try {
    return readdirSync(folder, { withFileTypes: true }).sort((a, b) => (a.name < b.name ? -1 : 1));
  } catch (error) {
    const cause = `the folder cannot be read (${(error as NodeJS.ErrnoException).code}), and is left out`;
    draft.warn({ file: folder }, cause, 'check its permissions');
    return [];
  }
}
