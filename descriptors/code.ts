import { statSync } from 'node:fs';
import { join } from 'node:path';
import { GivenCode, JavaClass, type Path } from './layer';
import type { CodeRef } from './model';
import { quote } from './problems';
import { nameOf, type Report } from './report';
import type { Code } from './values';

const EXTENSIONS = ['.ts', '.js', '.mts', '.mjs', '.cts', '.cjs'];

/** `com.acme.Orders$Audit` is `Audit`. */
export function simpleName(javaName: string): string {
  return javaName.split(/[.$/\\]/).findLast(Boolean) ?? javaName;
}

/** Finds the files that a descriptor names. It loads none. */
export class CodeFinder {
  constructor(
    /** Those of the descriptor and of all that it extends, nearest first. */
    private readonly folders: string[],
    private readonly mustExist: boolean,
    private readonly report: Report,
  ) {}

  find(code: Code, path: Path): CodeRef {
    const origin = this.report.origin(path);
    if (code instanceof GivenCode) return { value: code.value, origin };
    if (code instanceof JavaClass) return { path: this.findClass(simpleName(code.name), path), origin };

    const [, name = code, exportName] = /^(.+)#([^#/\\]+)$/.exec(code) ?? [];
    const file = this.report.resolve(path, name.trim().replaceAll('\\', '/'));
    // As in a TypeScript import, the extension may be left out, or be that of the compiled file.
    const found = [file, file.replace(/\.([cm]?)js$/, '.$1ts'), ...withExtensions(file)].find(isFile);
    if (!found && this.mustExist) {
      const remedy = 'check the path, which is relative to the descriptor';
      this.report.error(path, `${nameOf(path)} names the file ${quote(name)}, which does not exist`, remedy);
    }
    return { path: found ?? file, ...(exportName ? { exportName: exportName.trim() } : {}), origin };
  }

  findAll(codes: Code[], path: Path): CodeRef[] {
    return codes.map((code, index) => this.find(code, [...path, index]));
  }

  private findClass(name: string, path: Path): string {
    const files = this.folders
      .flatMap((folder) => [join(folder, name), join(folder, 'beans', name)])
      .flatMap(withExtensions);
    const found = files.find(isFile);
    if (!found && this.mustExist) {
      const cause = `there is no ${name}.ts or ${name}.js beside the descriptor or under beans/`;
      this.report.error(
        path,
        cause,
        `write it, or set ${String(path.findLast((key) => typeof key === 'string'))} in mdb.yaml`,
      );
    }
    return found ?? files[0]!;
  }
}

function withExtensions(file: string): string[] {
  return EXTENSIONS.map((extension) => file + extension);
}

export function isFile(file: string): boolean {
  try {
    return statSync(file).isFile();
  } catch {
    return false;
  }
}
