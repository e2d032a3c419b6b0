import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { startBroker } from '../../container/transport/embedded';

let broker;
beforeEach(async () => (broker = await startBroker({ port: 0 })));
afterEach(() => broker.close());

test.each(['1.0', '1.1', '1.2'])("Debian's python3-stomp uses the embedded broker over STOMP %s", async (version) => {
  const args = [join(__dirname, 'python-stomp.py'), String(broker.port), version];
  const { stdout } = await promisify(execFile)('/usr/bin/python3', args, { timeout: 60_000 });
  const { errors, messages } = JSON.parse(stdout);

  expect(errors).toEqual([]);
  expect(messages).toMatchObject([
    { hex: Buffer.from('żółć').toString('hex'), note: 'a:b' },
    { hex: '00ff00' },
    { hex: '00ff00', redelivered: 'true', 'message-id': messages[1]['message-id'] },
  ]);
  expect(broker.stats().queues['/queue/python']).toEqual({ ready: 1, unacknowledged: 0, consumers: 0 });
});
