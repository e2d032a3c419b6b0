import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';

const directory = mkdtempSync(path.join(tmpdir(), 'mdb-tls-'));
export const file = (name: string) => path.join(directory, name);

function issue(name: string, options: string) {
  const request = `req -x509 -days 1 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -subj /CN=${name}`;
  const command = `${request} -keyout ${name}.key -out ${name}.pem ${options}`;
  execFileSync('openssl', command.split(' '), { cwd: directory, stdio: 'pipe' });
}

beforeAll(() => {
  const signed = '-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE';
  issue('ca', '-nodes');
  issue('broker', `${signed} -nodes -addext subjectAltName=IP:127.0.0.1,DNS:broker.test`);
  issue('shop', `${signed} -passout pass:open-sesame`);
});
afterAll(() => rmSync(directory, { recursive: true }));

/** The `broker.tls` of a client that the CA has signed. */
export const identity = {
  ca: file('ca.pem'),
  cert: file('shop.pem'),
  key: file('shop.key'),
  passphrase: 'open-sesame',
};
