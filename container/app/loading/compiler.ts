import { isBuiltin, type SourceMapPayload } from 'node:module';
import ts from 'typescript';
import { Projects, textOf, type Project } from './tsconfig';

export interface Compiled {
  code: string;
  map: SourceMapPayload;
  tsconfig: string | undefined;
}

const { ModuleKind, ScriptTarget } = ts;

/** These say where output goes, and not what it means. */
const IN_MEMORY: ts.CompilerOptions = {
  noEmit: false,
  noEmitOnError: false,
  noCheck: true,
  declaration: false,
  declarationMap: false,
  emitDeclarationOnly: false,
  composite: false,
  incremental: false,
  outFile: undefined,
  sourceMap: true,
  inlineSourceMap: false,
  importHelpers: false,
  rewriteRelativeImportExtensions: false,
  suppressOutputPathCheck: true,
};

function emitOptions({ options }: Project): ts.CompilerOptions {
  const { module = ModuleKind.Preserve } = options;
  const followsNode = module >= ModuleKind.Node16 && module <= ModuleKind.NodeNext;
  const target = options.target ?? (followsNode ? ScriptTarget.ES2022 : ts.getDefaultCompilerOptions().target!);
  // Decorator metadata and an imported `const enum` depend on other files, and reading those takes a second or more.
  const alone = (options.isolatedModules || options.verbatimModuleSyntax) && !options.emitDecoratorMetadata;
  return {
    ...options,
    ...IN_MEMORY,
    ...(alone && { noResolve: true, noLib: true, lib: undefined, types: [] }),
    module: followsNode || module === ModuleKind.CommonJS ? module : ModuleKind.Preserve,
    // Class fields change their meaning at ES2022. Above it are decorators and `using`, which Node cannot run.
    target: target < ScriptTarget.ES2022 ? ScriptTarget.ES2021 : ScriptTarget.ES2022,
  };
}

/**
 * tsc leaves an alias as it is written, whether it comes from `paths`, `baseUrl` or the package's `imports`. The
 * linker follows relative names by itself, except from `.js` to a `.tsx` file.
 */
function resolveAliases(code: string, file: string, options: ts.CompilerOptions): string {
  const { importedFiles } = ts.preProcessFile(code, true, true);
  return importedFiles.reduceRight((text, { fileName: name, pos }) => {
    if (isBuiltin(name) || name.split('/')[0] === 'mdb-container') return text;
    const found = ts.resolveModuleName(name, file, options, ts.sys).resolvedModule;
    const target = found?.resolvedFileName.replace(/\.d\.([cm]?)ts$/, '.$1js');
    if (!target || found?.isExternalLibraryImport || !ts.sys.fileExists(target)) return text;
    if (name.startsWith('.') && !target.endsWith('.tsx')) return text;
    return text.slice(0, pos) + JSON.stringify(target) + text.slice(pos + name.length + 2);
  }, code);
}

/** Compiles files with TypeScript, each under its own tsconfig.json. It reports wrong syntax, but not wrong types. */
export class Compiler {
  private readonly projects = new Projects();
  /** Held weakly, since the parsed declarations are large and of no use once the beans have loaded. */
  private readonly parsed = new Map<Project, WeakRef<ts.Program>>();

  compile(file: string): Compiled {
    const project = this.projects.of(file);
    const program = this.programWith(file, project);
    const source = program.getSourceFile(file)!;
    const [mistake] = program.getSyntacticDiagnostics(source);
    if (mistake) throw new SyntaxError(textOf(mistake));
    let [code, map] = ['', '{"mappings":""}'];
    program.emit(source, (name, text) => void (name.endsWith('.map') ? (map = text) : (code = text)));
    return {
      code: resolveAliases(code, file, program.getCompilerOptions()),
      map: JSON.parse(map) as SourceMapPayload,
      tsconfig: project.file,
    };
  }

  private programWith(file: string, project: Project): ts.Program {
    const last = this.parsed.get(project)?.deref();
    const known = last?.getSourceFile(file);
    if (last && known && !last.isSourceFileFromExternalLibrary(known)) return last;

    const options = emitOptions(project);
    const declarations = options.noResolve ? [] : [...project.fileNames].filter((name) => /\.d\.[cm]?ts$/.test(name));
    const host = ts.createCompilerHost(options);
    const { getSourceFile } = host;
    host.getSourceFile = (name, ...rest) => last?.getSourceFile(name) ?? getSourceFile(name, ...rest);
    const program = ts.createProgram([...(last?.getRootFileNames() ?? declarations), file], options, host);
    this.parsed.set(project, new WeakRef(program));
    return program;
  }
}
