import fc from 'fast-check';
import { FrameReader } from '../../../container/transport/embedded/frames';
import { LIMITS } from '../../../container/transport/embedded/limits';
import { version } from '../../../package.json';
import { until } from '../../support/until';
import { bodies, broker, Client, subscriber } from './client';

const Q = '/queue/q';

describe('connecting', () => {
  test.each([
    ['CONNECT\n\n\0', '1.0'],
    ['CONNECT\naccept-version:1.0, 1.1\npasscode:a\\b\n\n\0', '1.1'],
    ['\r\nSTOMP\r\naccept-version:1.1,1.2,2.0\r\n\r\n\0', '1.2'],
  ])('%j agrees on STOMP %s', async (frame, agreed) => {
    const client = await Client.open(await broker());
    client.socket.write(frame);
    const { headers } = await until(() => client.frames[0]);
    expect(headers).toMatchObject({ version: agreed, server: `mdb-embedded/${version}` });
  });

  test.each([
    ['CONNECT\naccept-version:2.0\n\n\0', 'speaks STOMP 1.0, 1.1 and 1.2'],
    ['CONNECT\naccept-version:1.2\nheart-beat:often\n\n\0', 'heart-beat is "often"'],
    ['SEND\ndestination:/queue/q\n\n\0', 'Send CONNECT before SEND'],
    ['CONNECT\n\n\0SEND\ndestination:/queue/q\n :nameless\n\n\0', 'not of the form name:value'],
    ['GET / HTTP/1.1\r\nHost: localhost\r\n\r\n', 'is not a STOMP command'],
  ])('%j is refused', async (frame, reason) => {
    const client = await Client.open(await broker());
    client.socket.write(frame);
    expect((await client.error()).headers.message).toContain(reason);
  });

  test('heart-beats go out, keep a client that sends them, and drop one that falls silent', async () => {
    const client = await Client.connect(await broker(), { 'heart-beat': '100,100' });
    const beats = () => Buffer.concat(client.received).toString().split('\0')[1].length;
    const answer = () => client.socket.write('\n');
    client.socket.on('data', answer);
    await until(() => beats() > 12);
    expect(client.all('ERROR')).toEqual([]);
    client.socket.off('data', answer);
    expect((await client.error()).headers.message).toBe('Nothing arrived for 300 ms');
  });
});

describe('frames', () => {
  test('read the same however they are split', () => {
    const stream = Buffer.from(
      '\nSEND\r\nné:a\\cb\r\nné:second\r\ncontent-length:7\r\n\r\n\r\n\r\n\0é\0\r\n\nSEND\n\n\n\nplain\0SEND\r\n\r\n\0',
    );
    const cuts = fc.uniqueArray(fc.integer({ min: 1, max: stream.length - 1 }), { size: 'max', maxLength: 60 });
    const same = fc.property(cuts, (offsets) => {
      const reader = new FrameReader(new Set(['SEND']), LIMITS);
      reader.version = '1.2';
      const frames = [];
      [0, ...offsets.toSorted((a, b) => a - b)].forEach((from, index, all) => {
        reader.push(stream.subarray(from, all[index + 1]));
        for (let frame; (frame = reader.next());) frames.push([{ ...frame.headers }, frame.body.toString()]);
      });
      expect(frames).toEqual([
        [{ né: 'a:b', 'content-length': '7' }, '\r\n\r\n\0é'],
        [{}, '\n\nplain'],
        [{}, ''],
      ]);
    });
    fc.assert(same, { seed: 1, numRuns: 300, examples: [...stream.keys()].slice(1).map((offset) => [[offset]]) });
  });

  test('carry a large body of any bytes', async () => {
    const running = await broker();
    const body = Buffer.alloc(10_000_000, '00ff0a', 'hex');
    await (await Client.connect(running)).send(Q, body, { 'content-length': String(body.length) });
    expect((await (await subscriber(running, Q)).messages(1))[0].body.equals(body)).toBe(true);
  });

  test('are escaped for the version of each consumer, and a line feed never starts a header', async () => {
    const running = await broker();
    const old = await Client.connect(running, { 'accept-version': '1.0' });
    await old.request('SUBSCRIBE', { destination: Q });
    await (await Client.connect(running)).send(Q, 'a', { path: 'c:\\x', note: 'a\nforged:1' });
    const [{ headers }] = await old.messages(1);
    expect(headers).toMatchObject({ path: 'c:\\x', note: 'a\\nforged:1' });
  });

  test('sent just before the client stops writing are still receipted', async () => {
    const client = await Client.connect(await broker());
    client.socket.end('SEND\ndestination:/queue/q\nreceipt:r\n\na\0');
    await until(() => client.closed);
    expect(client.all('RECEIPT')).toHaveLength(1);
  });

  const send = `SEND\ndestination:${Q}\n`;
  const subscribe = `SUBSCRIBE\nid:1\ndestination:/topic/t\n`;
  test.each([
    ['is not a STOMP command', 'PUBLISH\n\n\0'],
    ['not of the form name:value', `${send}stray\n\n\0`],
    ['undefined escape', `${send}a:\\t\n\n\0`],
    ['before the blank line', `${send}\0`],
    ['not a number of bytes', `${send}content-length:-1\n\n\0`],
    ['longer than its content-length', `${send}content-length:1\n\nab\0`],
    ['limit of 1000 bytes', `${send}content-length:1001\n\n`],
    ['limit of 1000 bytes', `${send}\n${'x'.repeat(1_000_000)}`],
    ['limit of 131072 bytes', `${send}a:${'x'.repeat(1_000_000)}`],
    ['SEND needs the header destination', 'SEND\n\n\0'],
    ['is not /queue/NAME', 'SEND\ndestination:orders\n\n\0'],
    ['expires is "soon"', `${send}expires:soon\n\n\0`],
    ['is not open', `${send}transaction:t\n\n\0`],
    ['has already begun', 'BEGIN\ntransaction:t\n\n\0'.repeat(2)],
    ['commit sooner', `BEGIN\ntransaction:t\n\n\0${`${send}transaction:t\n\n\0`.repeat(100)}`],
    ['it must be auto, client', `${subscribe}ack:manual\n\n\0`],
    ['Invalid selector', `${subscribe}selector:a ==\n\n\0`],
    ['needs the header subscription-name', `${subscribe}durable:true\n\n\0`],
    ['is in use', `${subscribe}\n\0`.repeat(2)],
    ['was delivered on this connection', 'ACK\nid:7\n\n\0'],
    ['not allowed once connected', 'CONNECT\n\n\0'],
  ])('a bad one gets "%s" after the earlier receipts, and harms no other client (%#)', async (reason, bytes) => {
    const running = await broker({ limits: { bodyBytes: 1000, uncommittedBytesPerConnection: 10_000 } });
    const bystander = await subscriber(running, Q);
    const client = await Client.connect(running);
    client.socket.write(`${send}receipt:r\n\nbefore\0${bytes}`);
    expect((await client.error()).headers.message).toContain(reason);
    expect(client.frames.map(({ command }) => command)).toEqual(['CONNECTED', 'RECEIPT', 'ERROR']);
    await bystander.send(Q, 'after');
    expect(bodies(await bystander.messages(2))).toEqual(['before', 'after']);
  });
});

describe('memory', () => {
  const big = 'x'.repeat(10_000);

  test('a sender waits at a full queue, and goes on in order once a consumer makes room', async () => {
    const running = await broker({ limits: { backlogBytes: 40_000, roomWaitMs: 60_000 } });
    const producer = await Client.connect(running);
    const sent = producer.sendAll(
      Q,
      [...'abcde'].map((letter) => letter + big),
    );
    await until(() => producer.all('RECEIPT').length === 2);
    expect(running.stats()).toMatchObject({ idle: false, queues: { [Q]: { ready: 2 } } });
    const consumer = await subscriber(running, Q, { ack: 'auto' });
    await sent;
    expect((await consumer.messages(5)).map(({ text }) => text[0])).toEqual([...'abcde']);
  });

  test('a sender is refused if no room comes, and other queues work until the broker is full', async () => {
    const running = await broker({ limits: { backlogBytes: 40_000, roomWaitMs: 40 } });
    const fill = async (queue) => (await Client.connect(running)).sendAll(queue, [big, big, big]);
    await expect(fill(Q)).rejects.toThrow(/"\/queue\/q" holds \d+ bytes of unconsumed messages/);
    await expect(fill('/queue/other')).rejects.toThrow('The broker holds');
    expect(running.stats().queues).toMatchObject({ [Q]: { ready: 2 }, '/queue/other': { ready: 2 } });
  });

  test('a client that does not read is given no more, and gets the rest when it does', async () => {
    const running = await broker();
    const slow = await subscriber(running, Q, { ack: 'auto' });
    slow.socket.pause();
    await (await Client.connect(running)).sendAll(Q, Array(400).fill(big.repeat(10)));
    expect(running.stats().queues[Q].ready).toBeGreaterThan(100);
    slow.socket.resume();
    expect(await slow.messages(400)).toHaveLength(400);
  });
});
