import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { ReceivedMessage } from '../../beans/message';

const history = { id: 'm', redelivered: false, deliveryCount: 1, deferCount: 0, firstReceivedAt: 0 };
const message = (body: string | Buffer, headers = {}) =>
  new ReceivedMessage({ destination: '/queue/in', headers, body: Buffer.from(body) }, history, 1000);
const undecodable = (reason: RegExp) =>
  expect.objectContaining({ code: 'MDB_UNDECODABLE', message: expect.stringMatching(reason) });
const charset = (name: string) => ({ 'content-type': `application/json; Charset=${name}` });

const TEXT = '"Köln £"';
const latin1 = Buffer.from(TEXT, 'latin1');

test.each([
  ['ISO-8859-1', latin1, charset('"ISO-8859-1"')],
  ["Java's UTF-16", Buffer.from(`\ufeff${TEXT}`, 'utf16le').swap16(), charset('UTF-16')],
  ["Windows's UTF-16", Buffer.from(`\ufeff${TEXT}`, 'utf16le'), charset('utf-16')],
  [
    'UTF-32 with a mark',
    Buffer.from(Uint32Array.from(`\ufeff${TEXT}`, (c) => c.charCodeAt(0)).buffer),
    charset('UTF-32'),
  ],
  ['gzip', gzipSync(latin1), { ...charset('latin1'), 'content-encoding': 'GZIP' }],
  ["Spring AMQP's encoding", Buffer.from(TEXT), { 'content-encoding': 'UTF-8' }],
  ["Spring AMQP's packed encoding", gzipSync(latin1), { 'content-encoding': 'gzip:ISO-8859-1' }],
])('a body in %s is read as declared', (_, body, headers) => {
  const received = message(body, headers);
  expect([received.text(), received.json(), received.bytes()]).toEqual([TEXT, 'Köln £', body]);
});

test.each(['UTF-16', 'utf16'])('%s with no byte order mark is big-endian, whatever the text', (name) => {
  for (const text of ['Привет', '一丁', '\u0100\u0200', 'plain']) {
    expect(message(Buffer.from(text, 'utf16le').swap16(), charset(name)).text()).toBe(text);
  }
});

test('windows-1252 has its euro sign', () => {
  expect(message(Buffer.from([0x80]), charset('windows-1252')).text()).toBe('€');
});

test.each([
  ['an unknown charset', TEXT, charset('klingon'), /charset "klingon" is unknown/],
  ['an unknown encoding', TEXT, { 'content-encoding': 'base64' }, /content-encoding "base64" is unknown/],
  ['broken gzip', TEXT, { 'content-encoding': 'gzip' }, /gzip is broken/],
  [
    'gzip that unpacks past the limit',
    gzipSync('1'.repeat(1001)),
    { 'content-encoding': 'gzip' },
    /maxMessageSize limit of 1000/,
  ],
  ['an undeclared charset', latin1, {}, /not valid UTF-8.*declare its charset/],
  ['bytes outside the declared charset', latin1, charset('us-ascii'), /not valid us-ascii/],
  ['half a UTF-16 character', 'abc', charset('utf-16le'), /not valid utf-16le/],
])('%s is undecodable', (_, body, headers, reason) => {
  expect(() => message(body, headers).text()).toThrow(undecodable(reason));
  expect(() => message(body, headers).json()).toThrow(undecodable(reason));
});

test('an integer that a number cannot hold arrives as its digits, wherever it stands, and nothing else changes', () => {
  const integer = fc.oneof(
    fc.bigInt(),
    fc.bigInt(-(2n ** 53n) - 2n, -(2n ** 53n) + 2n),
    fc.bigInt(2n ** 53n - 2n, 2n ** 53n + 2n),
  );
  const text = fc.array(fc.constantFrom('"', '\\', ' ', ':', '12345678901234567890')).map((pieces) => pieces.join(''));
  const property = fc.property(integer, text, fc.nat(40), (big, note, indent) => {
    const exact = Number.isSafeInteger(Number(big)) ? Number(big) : String(big);
    const body = `${' '.repeat(indent)}[${JSON.stringify(note)},{"id":${big}},0.12345678901234567890,12345678901234567890e2]`;
    expect(message(body).json()).toEqual([note, { id: exact }, 0.12345678901234568, 1.2345678901234568e21]);
    expect(message(' '.repeat(indent) + big).json()).toBe(exact);
  });
  fc.assert(property, { seed: 1, numRuns: 200 });
  expect(() => message('{12345678901234567890:1}').json()).toThrow(undecodable(/not JSON/));
});

test('headers are converted by the rules of JMS', () => {
  const received = message('', { int: '-42', double: ' 1.5E3 ', float: '2.5f', no: 'false', yes: 'TRUE', other: '1' });
  expect(['int', 'double', 'float', 'absent', 'toString'].map((name) => received.number(name))).toEqual([
    -42,
    1500,
    2.5,
    undefined,
    undefined,
  ]);
  expect(['no', 'yes', 'other', 'absent'].map((name) => received.boolean(name))).toEqual([
    false,
    true,
    false,
    undefined,
  ]);
});

test.each(['', ' ', '0x10', '1,5', 'true', '9007199254740993'])('the header %j is no number', (total) => {
  expect(() => message('', { total }).number('total')).toThrow(undecodable(/header total/));
});

test.each([
  ['<map>\n <entry><string>a</string><string>1.0 &lt;&#xd;</string></entry>\n</map>', { a: '1.0 <\r' }],
  ['<map/>', {}],
  ['{"map":{"entry":{"string":["a",7]}}}', { a: '7' }],
  [
    '{"map":{"entry":[{"string":"n","long":1234567890123456789},{"string":"b","boolean":false}]}}',
    { n: '1234567890123456789', b: false },
  ],
  ['{"sku":"bolt","count":3}', { sku: 'bolt', count: 3 }],
])('map() reads %j', (body, entries) => {
  expect(message(body).map()).toEqual(entries);
});

test.each([
  ['', /it is empty/],
  ['[1]', /not an object/],
  ['{"lines":[]}', /"lines" is an object or a list/],
  ['<map><entry><string>a</string><date>0</date></entry></map>', /type date/],
  ['<map><entry>', /not a map/],
])('map() refuses %j', (body, reason) => {
  expect(() => message(body).map()).toThrow(undecodable(reason));
});

test('a body that would cost far more than its size is refused, and a long list of flaws is cut', () => {
  const packed = { 'content-encoding': Array(5).fill('gzip').join() };
  expect(() => message('a', packed).text()).toThrow(undecodable(/over 4 parts/));
  expect(() => message(`<map>${'<a/>'.repeat(200_000)}</map>`).map()).toThrow(undecodable(/over 120000 tags/));
  const picky = { '~standard': { validate: () => ({ issues: Array(5000).fill({ message: 'no' }) }) } };
  expect(() => message('1').json(picky)).toThrow(undecodable(/: (no; ){10}and 4990 more$/));
});
