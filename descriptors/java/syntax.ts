import type { Origin } from '../model';

// The declarations of a Java source file. Names are as written.

export type Expression =
  | { is: 'literal'; value: string | number | boolean }
  /** A `char` or a `double`, as Java writes it in text. */
  | { is: 'printed'; text: string }
  | { is: 'name'; name: string }
  /** Evaluated from left to right. */
  | { is: 'operation'; first: Expression; rest: { operator: string; operand: Expression }[]; text: string }
  | { is: 'class'; name: string }
  | { is: 'list'; items: Expression[] }
  | { is: 'annotation'; annotation: Annotation }
  | { is: 'other'; text: string };

export interface Annotation extends Origin {
  name: string;
  values: Map<string, Expression>;
}

export interface TypeUse {
  name: string;
  arguments: TypeUse[];
  dimensions: number;
}

export interface Declaration extends Origin {
  name: string;
  modifiers: string[];
  annotations: Annotation[];
}

export interface Field extends Declaration {
  owner: JavaType;
  type: TypeUse;
  value: Expression | undefined;
}

export interface Method extends Declaration {
  owner: JavaType;
  parameters: (Declaration & { type: TypeUse })[];
  returns: TypeUse;
  throws: string[];
  /** As written, with its braces. */
  body: string;
}

export interface Call {
  name: string;
  /** Whether it is outside every branch, loop and lambda. */
  isCertain: boolean;
  /** Only literals and names are told apart. */
  arguments(): Expression[];
}

/** A class, interface, enum or record. */
export interface JavaType extends Declaration {
  source: SourceFile;
  outer: JavaType | undefined;
  /** With a dot before a nested class's name, as in source code. */
  qualifiedName: string;
  isInterface: boolean;
  typeParameters: string[];
  superclass: string | undefined;
  interfaces: string[];
  fields: Field[];
  methods: Method[];
  /** As written, with its braces. */
  body: string;
}

export interface SourceFile {
  file: string;
  /** The folder of the module that it belongs to. */
  module: string;
  package: string;
  /** By their last segment, static or not. */
  imports: Map<string, string>;
  /** What comes before each `.*`. */
  wildcardImports: string[];
  types: JavaType[];
  /** The types and annotations that it names anywhere, each with the first line. */
  mentions: Map<string, number>;
  /** The methods that it calls or declares, and its string literals in their quotes, each with the first line. */
  words: Map<string, number>;
}
