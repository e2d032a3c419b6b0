import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Language, Parser, type Node } from 'web-tree-sitter';
import { unreadable } from '../problems';
import { annotationOf, expressionOf, field, MAX_NESTING, nameOf, parts } from './expressions';
import type { Declaration, Field, JavaType, Method, SourceFile, TypeUse } from './syntax';
import { declarationsOnly, namesIn, tokensOf } from './tokens';

const TYPES = /^(class|interface|enum|record|annotation_type)_declaration$/;

export type ParseJava = (file: string, module: string, text: string) => SourceFile;

/** The function throws a `DescriptorError` for a file that does not parse. */
export async function javaParser(): Promise<ParseJava> {
  await Parser.init();
  const grammar = readFileSync(join(__dirname, 'grammar/tree-sitter-java.wasm'));
  const parser = new Parser().setLanguage(await Language.load(grammar));
  return (file, module, text) => {
    const tokens = tokensOf(text);
    const tree = parser.parse(declarationsOnly(text, tokens))!;
    try {
      const root = tree.rootNode;
      if (root.hasError) {
        const at = { file, line: lineOfError(root) };
        throw unreadable(at, 'the file does not parse as Java, and is left out', 'correct it, or port it by hand');
      }
      const source: SourceFile = {
        file,
        module,
        package: '',
        imports: new Map(),
        wildcardImports: [],
        types: [],
        ...namesIn(text, tokens),
      };
      addDeclarations(root, source, text);
      return source;
    } finally {
      tree.delete();
    }
  };
}

function lineOfError(root: Node): number {
  let node = root;
  for (let next: Node | null | undefined = root; next; next = next.children.find((child) => child?.hasError))
    node = next;
  return node.startPosition.row + 1;
}

function addDeclarations(root: Node, source: SourceFile, text: string): void {
  for (const node of parts(root)) {
    if (node.type === 'package_declaration') source.package = nameOf(parts(node).at(-1)!);
    if (TYPES.test(node.type)) addType(node, source, text, undefined, 0);
    if (node.type !== 'import_declaration') continue;
    const [imported, asterisk] = parts(node);
    const name = nameOf(imported!);
    if (asterisk) source.wildcardImports.push(name);
    else source.imports.set(name.split('.').at(-1)!, name);
  }
}

/** `text` is the whole file's, with the bodies that the tree lacks. */
function addType(node: Node, source: SourceFile, text: string, outer: JavaType | undefined, depth: number): void {
  const declared = declarationOf(node, field(node, 'name'), source);
  if (depth > MAX_NESTING) throw unreadable(declared, `classes nest over ${MAX_NESTING} deep`, 'port the file by hand');
  const clause = (...kinds: string[]): Node[] => parts(parts(node).find(({ type }) => kinds.includes(type)));
  const body = field(node, 'body');
  const type: JavaType = {
    ...declared,
    source,
    outer,
    qualifiedName: [outer?.qualifiedName ?? source.package, declared.name].filter(Boolean).join('.'),
    isInterface: /^(interface|annotation)/.test(node.type),
    typeParameters: clause('type_parameters').map(
      (parameter) => parts(parameter).find(({ type }) => type === 'type_identifier')!.text,
    ),
    superclass: clause('superclass').map((name) => typeUseOf(name).name)[0],
    interfaces: clause('super_interfaces', 'extends_interfaces')
      .flatMap(parts)
      .map((name) => typeUseOf(name).name),
    fields: [],
    methods: [],
    body: text.slice(body.startIndex, body.endIndex),
  };
  source.types.push(type);
  for (const member of parts(body).flatMap((part) => (part.type === 'enum_body_declarations' ? parts(part) : part))) {
    if (TYPES.test(member.type)) addType(member, source, text, type, depth + 1);
    if (member.type === 'method_declaration') type.methods.push(methodOf(member, type, text));
    if (member.type === 'annotation_type_element_declaration') type.fields.push(attributeOf(member, type));
    if (member.type !== 'field_declaration' && member.type !== 'constant_declaration') continue;
    for (const variable of parts(member).filter(({ type }) => type === 'variable_declarator')) {
      const declaration = declarationOf(member, field(variable, 'name'), source);
      const value =
        (type.isInterface || declaration.modifiers.includes('final')) && variable.childForFieldName('value');
      type.fields.push({
        ...declaration,
        owner: type,
        type: typeUseOf(field(member, 'type')),
        value: value ? expressionOf(value, source.file) : undefined,
      });
    }
  }
}

function declarationOf(node: Node, name: Node, { file }: SourceFile): Declaration {
  const first = node.firstChild!;
  const modifiers = first.type === 'modifiers' ? first.children : [];
  return {
    name: name.text,
    file,
    line: name.startPosition.row + 1,
    modifiers: modifiers.map(({ type }) => type),
    annotations: modifiers.filter(({ type }) => type.endsWith('annotation')).map((one) => annotationOf(one, file)),
  };
}

/** An annotation's attribute, as a field whose value is its default. */
function attributeOf(node: Node, owner: JavaType): Field {
  const value = node.childForFieldName('value');
  return {
    ...declarationOf(node, field(node, 'name'), owner.source),
    owner,
    type: typeUseOf(field(node, 'type')),
    value: value ? expressionOf(value, owner.file) : undefined,
  };
}

function methodOf(node: Node, owner: JavaType, text: string): Method {
  const body = node.childForFieldName('body');
  const parameters = parts(field(node, 'parameters')).flatMap((parameter) => {
    if (parameter.type === 'receiver_parameter') return [];
    const [first, ...rest] = parts(parameter).filter(({ type }) => type !== 'modifiers');
    const type = typeUseOf(first!);
    const spread = parameter.type === 'spread_parameter';
    type.dimensions += spread ? 1 : dimensionsOf(parameter);
    return { ...declarationOf(parameter, field(spread ? rest.at(-1)! : parameter, 'name'), owner.source), type };
  });
  return {
    ...declarationOf(node, field(node, 'name'), owner.source),
    owner,
    parameters,
    returns: typeUseOf(field(node, 'type')),
    throws: parts(parts(node).find(({ type }) => type === 'throws')).map((name) => typeUseOf(name).name),
    body: body ? text.slice(body.startIndex, body.endIndex) : '',
  };
}

function typeUseOf(node: Node, depth: number = 0): TypeUse {
  const inner = (part: Node): TypeUse => typeUseOf(part, depth + 1);
  switch (depth > MAX_NESTING ? 'wildcard' : node.type) {
    case 'array_type':
      return { ...inner(field(node, 'element')), dimensions: dimensionsOf(node) };
    case 'generic_type':
      return { ...inner(parts(node)[0]!), arguments: parts(parts(node)[1]).map(inner) };
    case 'annotated_type':
      return inner(parts(node).at(-1)!);
    case 'wildcard':
      return { name: 'Object', arguments: [], dimensions: 0 };
    default:
      return { name: nameOf(node), arguments: [], dimensions: 0 };
  }
}

function dimensionsOf(node: Node): number {
  return (node.childForFieldName('dimensions')?.text ?? '').split('[').length - 1;
}
