import { simpleName } from '../../../descriptors/code';
import type { Method, TypeUse } from '../../../descriptors/java/syntax';
import { isFreeName, type Member } from './skeleton';

const PLAIN_TYPES = new Map(
  Object.entries({
    void: 'void Void',
    boolean: 'boolean Boolean',
    number: 'byte short int long float double Byte Short Integer Long Float Double Number',
    // As the database drivers give them, since a number would round them.
    string: 'char Character String CharSequence UUID BigDecimal BigInteger LocalDate LocalTime URI URL',
    Date: 'Date Calendar Instant Timestamp LocalDateTime OffsetDateTime ZonedDateTime',
    unknown: 'Object Serializable',
  }).flatMap(([ours, names]) => names.split(' ').map((name) => [name, ours] as const)),
);

/** A Java method's types in TypeScript. The classes that it names are added to `aliases`. */
export function signatureOf({ parameters, returns }: Method, aliases: Set<string>): Member['signature'] {
  return {
    parameters: parameters.map(({ name, type }) => `_${name === 'ctx' ? 'javaCtx' : name}: ${typeOf(type, aliases)}`),
    result: typeOf(returns, aliases),
  };
}

/** As Java declares it. */
export function declarationOf({ name, parameters, returns, throws }: Method): string {
  const written = ({ name, arguments: given, dimensions }: TypeUse): string =>
    name + (given.length > 0 ? `<${given.map(written).join(', ')}>` : '') + '[]'.repeat(dimensions);
  const list = parameters.map((parameter) => `${written(parameter.type)} ${parameter.name}`).join(', ');
  return `${written(returns)} ${name}(${list})${throws.length > 0 ? ` throws ${throws.join(', ')}` : ''}`;
}

function typeOf(type: TypeUse, aliases: Set<string>): string {
  const name = simpleName(type.name);
  const arrayOf = (item: string): string => (item.includes(' | ') ? `(${item})[]` : `${item}[]`);
  const argument = (index: number): string =>
    type.arguments[index] ? typeOf(type.arguments[index], aliases) : 'unknown';
  if (name === 'byte' && type.dimensions === 1) return 'Buffer';
  if (type.dimensions > 0) return arrayOf(typeOf({ ...type, dimensions: type.dimensions - 1 }, aliases));
  if (PLAIN_TYPES.has(name)) return PLAIN_TYPES.get(name)!;
  if (/^((Array|Linked)?List|Collection|Iterable|Stream|Vector)$/.test(name)) return arrayOf(argument(0));
  if (/^(Hash|Tree|Sorted)?Set$/.test(name)) return `Set<${argument(0)}>`;
  if (/^(Hash|Tree|Sorted)?Map$/.test(name)) return `Map<${argument(0)}, ${argument(1)}>`;
  if (/^((Completable)?Future|CompletionStage)$/.test(name)) return argument(0);
  if (name === 'Optional') return `${argument(0)} | undefined`;
  if (!isFreeName(name)) return 'unknown';
  aliases.add(name);
  return name;
}
