import { dirname, resolve } from 'node:path';
import ts from 'typescript';

/** What a tsconfig.json says of the files under it. */
export interface Project {
  /** Undefined for files that have no tsconfig.json above them. */
  file: string | undefined;
  options: ts.CompilerOptions;
  fileNames: Set<string>;
  references: string[];
}

/** A file, or one that it extends, cannot be read or found. An option of a newer TypeScript is no concern of ours. */
const UNREADABLE = new Set([5083, 6053]);

export function textOf({ file, start = 0, messageText }: ts.Diagnostic): string {
  const where = file ? `${file.fileName}:${file.getLineAndCharacterOfPosition(start).line + 1}: ` : '';
  return where + ts.flattenDiagnosticMessageText(messageText, ' ');
}

function readProject(file: string | undefined): Project {
  if (!file) {
    const options = { target: ts.ScriptTarget.ES2022, isolatedModules: true };
    return { file, options, fileNames: new Set(), references: [] };
  }
  const { config = {}, error } = ts.readConfigFile(file, ts.sys.readFile) as { config?: object; error?: ts.Diagnostic };
  const parsed = ts.parseJsonConfigFileContent(config, ts.sys, dirname(file), undefined, file);
  const flaw = error ?? parsed.errors.find(({ code }) => UNREADABLE.has(code));
  // Without all of its settings, decorators and class fields could mean something else.
  if (flaw) throw new Error(`${file} cannot be read in full: ${textOf(flaw)} Or deploy the output of tsc`);
  return {
    file,
    options: parsed.options,
    fileNames: new Set(parsed.fileNames.map((name) => resolve(name))),
    references: parsed.projectReferences?.map((reference) => ts.resolveProjectReferencePath(reference)) ?? [],
  };
}

export class Projects {
  private readonly byFile = new Map<string | undefined, Project>();

  /** As in an editor: the nearest tsconfig.json, or the one of its references that includes the file. */
  of(source: string): Project {
    const nearest = this.read(ts.findConfigFile(dirname(source), ts.sys.fileExists));
    const includes = ({ fileNames }: Project): boolean => fileNames.has(resolve(source));
    if (includes(nearest)) return nearest;
    const references = nearest.references.filter((file) => ts.sys.fileExists(file));
    return references.map((file) => this.read(file)).find(includes) ?? nearest;
  }

  private read(file: string | undefined): Project {
    if (!this.byFile.has(file)) this.byFile.set(file, readProject(file));
    return this.byFile.get(file)!;
  }
}
