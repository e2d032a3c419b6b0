import { once } from 'node:events';
import { createServer, type AddressInfo } from 'node:net';
import { mdb, scripted, writeDescriptor } from '../../support/resilience/processes';
import { ScriptedPeer } from '../../support/scripted-peer';
import { stage } from '../../support/stage';

const PASSWORD = 'not-the-password';

async function failure(module) {
  writeDescriptor({ Orders: scripted() }, module);
  const { code, stdout, stderr } = await mdb('run');
  expect(code).toBe(1);
  expect(stdout + stderr).not.toContain(PASSWORD);
  return stderr;
}

test("a wrong broker password ends mdb run with the broker's reason and the descriptor's line", async () => {
  const peer = await ScriptedPeer.start({ script: (_, session) => session.refuse('Access refused for user shop') });
  stage.defer(() => peer.close());
  expect(await failure({ broker: peer.url.replace('//', `//shop:${PASSWORD}@`) })).toMatch(
    /mdb\.yaml:\d+: .*Access refused for user shop.*Check the login, the password/,
  );
});

test("a wrong database password ends mdb run with the server's reason and the descriptor's line", async () => {
  // What PostgreSQL answers, as an ErrorResponse.
  const fields = Buffer.from('SFATAL\0C28P01\0Mpassword authentication failed for user "shop"\0\0');
  const refusal = Buffer.concat([Buffer.from([0x45, 0, 0, 0, fields.length + 4]), fields]);
  const server = createServer((socket) => socket.on('error', () => {}).once('data', () => socket.end(refusal)));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  stage.defer(() => once(server.close(), 'close'));
  const datasource = `postgres://shop:${PASSWORD}@127.0.0.1:${(server.address() as AddressInfo).port}/shop`;
  expect(await failure({ datasource })).toMatch(
    /mdb\.yaml:\d+: cannot open the database: password authentication failed for user "shop"; check/,
  );
});
