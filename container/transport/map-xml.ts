/** The `transformation` header of a MapMessage. Its JSON form would lose information: the text "1.0" becomes 1. */
export const MAP_TRANSFORMATION = 'jms-map-xml';

/** Writes the XML that ActiveMQ makes a MapMessage of. Throws for an entry that Java would not get as it is. */
export function writeMap(entries: unknown): string {
  if (typeof entries !== 'object' || entries === null || Symbol.iterator in entries || 'toJSON' in entries) {
    throw new Error('it is not a plain object');
  }
  const written = Object.entries(entries)
    .filter(([, value]) => value !== undefined)
    .map(([key, value]) => {
      if (key === '') throw new Error('an entry has no name');
      return `<entry>${element(key, key)}${element(key, value)}</entry>`;
    });
  return written.length > 0 ? `<map>${written.join('')}</map>` : '<map/>';
}

function element(key: string, value: unknown): string {
  const refuse = (problem: string): never => {
    throw new Error(`its entry ${JSON.stringify(key.slice(0, 80))} ${problem}`);
  };
  if (value === null) return '<null/>';
  if (value instanceof Uint8Array || Buffer.isBuffer(value)) {
    return `<byte-array>${Buffer.from(value).toString('base64')}</byte-array>`;
  }
  switch (typeof value) {
    case 'boolean':
      return `<boolean>${value}</boolean>`;
    case 'bigint':
      return BigInt.asIntN(64, value) === value ? `<long>${value}</long>` : refuse('is too large for a long');
    case 'number': {
      const type = !Number.isSafeInteger(value) ? 'double' : value === (value | 0) ? 'int' : 'long';
      return `<${type}>${value}</${type}>`;
    }
    case 'string':
      if (/[\0\ud800-\udfff\ufffe\uffff]/.test(value)) refuse('has a NUL or an emoji, which ActiveMQ damages in a map');
      return `<string>${value.replace(/[<>&\p{Cc}]/gu, (special) => `&#x${special.charCodeAt(0).toString(16)};`)}</string>`;
    default:
      return refuse('is not text, a number, a bigint, a boolean, a Buffer or null');
  }
}
