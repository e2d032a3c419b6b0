import type { Draft } from '../ejb-jar/draft';
import { Element } from '../ejb-jar/xml';
import type { Origin } from '../model';
import { listOf } from '../problems';
import { inside, type Classes, type Scope } from './classes';
import { Constants } from './constants';
import type { Annotation, Expression, Field, JavaType, Method } from './syntax';

const ALIAS_FOR = 'org.springframework.core.annotation.AliasFor';

/** Finds the platform's annotations on declarations. */
export class Annotations {
  readonly constants: Constants;

  constructor(
    readonly classes: Classes,
    readonly draft: Draft,
  ) {
    this.constants = new Constants(classes);
  }

  /** `standard` is a name such as `ejb.Schedule`. Those inside its plural, `ejb.Schedules`, are included. */
  all(on: JavaType | Field | Method, standard: string, plural: string = `${standard}s`): Found[] {
    const scope = inside('owner' in on ? on.owner : on);
    return on.annotations.flatMap((annotation) => {
      const is = (name: string): boolean => this.classes.isStandard(annotation.name, scope, name);
      if (is(standard)) return Found.of(this, annotation, scope);
      return is(plural) ? Found.of(this, annotation, scope).nested('value') : [];
    });
  }

  /** As Spring reads them: also through an annotation of the application's own that carries one. */
  merged(on: JavaType | Method, name: string, plural?: string, outer: JavaType[] = []): Found[] {
    const scope = inside('owner' in on ? on.owner : on);
    const composed = on.annotations.flatMap((annotation) => {
      const type = this.classes.resolve(annotation.name, scope);
      if (!type || outer.includes(type)) return [];
      const values = type.fields.flatMap((field): [string, Value][] => {
        const alias = this.first(field, ALIAS_FOR);
        const key = alias?.text('attribute') ?? alias?.text('value') ?? field.name;
        const given = annotation.values.get(field.name);
        if (given) return [[key, { expression: given, scope }]];
        return field.value ? [[key, { expression: field.value, scope: inside(type) }]] : [];
      });
      return this.merged(type, name, plural, [...outer, type]).map((found) => found.with(annotation, values));
    });
    return [...this.all(on, name, plural), ...composed];
  }

  first(on: JavaType | Field | Method, standard: string): Found | undefined {
    return this.all(on, standard)[0];
  }

  /** A method's own, or else that of the class which declares the method. */
  governing(method: Method, standard: string): Found | undefined {
    return this.first(method, standard) ?? this.first(method.owner, standard);
  }
}

interface Value {
  expression: Expression;
  scope: Scope;
}

/** One annotation, with its values worked out when they are asked for. */
export class Found implements Origin {
  readonly file: string;
  readonly line: number | undefined;

  private constructor(
    private readonly reader: Annotations,
    { file, line }: Origin,
    private readonly values: Map<string, Value>,
  ) {
    this.file = file;
    this.line = line;
  }

  static of(reader: Annotations, annotation: Annotation, scope: Scope): Found {
    const values = [...annotation.values].map(([key, expression]) => [key, { expression, scope }] as const);
    return new Found(reader, annotation, new Map(values));
  }

  /** The same annotation, as it applies at `at` with some other values. */
  with(at: Origin, values: [string, Value][]): Found {
    return new Found(this.reader, at, new Map([...this.values, ...values]));
  }

  has(key: string): boolean {
    return this.values.has(key);
  }

  /** Undefined where it is absent or empty, which is how annotations say "not set". */
  text(key: string): string | undefined {
    return this.texts(key)[0];
  }

  texts(key: string): string[] {
    return this.items(key).flatMap(({ expression, scope }) => {
      const { value, gaps } = this.reader.constants.evaluate(expression, scope);
      if (gaps.length > 0) {
        const cause = `${key} depends on ${listOf(gaps, 'and')}, whose value the sources do not give`;
        const remedy = 'write the value in mdb.yaml, or add the source that has it and import again';
        this.reader.draft.warn(this, cause, remedy);
      }
      return String(value).trim() ? String(value) : [];
    });
  }

  /** The value as the element of ejb-jar.xml that says the same. */
  element(name: string, key: string): Element | undefined {
    const text = this.text(key);
    return text === undefined ? undefined : Element.of(name, this, text);
  }

  /** An enum's constant, as ejb-jar.xml spells it: `REQUIRES_NEW` is `RequiresNew`. */
  choice(key: string): string | undefined {
    const expression = this.values.get(key)?.expression;
    const words = expression?.is === 'name' ? expression.name.split('.').at(-1)!.split('_') : undefined;
    return words?.map((word) => word.slice(0, 1) + word.slice(1).toLowerCase()).join('');
  }

  classNames(key: string): string[] {
    return this.items(key).flatMap(({ expression, scope }) =>
      expression.is === 'class' ? this.reader.classes.qualify(expression.name, scope) : [],
    );
  }

  nested(key: string): Found[] {
    return this.items(key).flatMap(({ expression, scope }) =>
      expression.is === 'annotation' ? Found.of(this.reader, expression.annotation, scope) : [],
    );
  }

  private items(key: string): Value[] {
    const value = this.values.get(key);
    if (value?.expression.is !== 'list') return value ? [value] : [];
    return value.expression.items.map((expression) => ({ expression, scope: value.scope }));
  }
}
