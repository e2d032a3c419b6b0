import { execFile } from 'node:child_process';
import path from 'node:path';
import { promisify } from 'node:util';
import { brokerUrl } from '../transport/broker';

/** What JmsPeer.java sends as text. */
export const JAVA_TEXT = 'Grüße 注文 🎉 \0 end';

/** Runs JmsPeer.java on Debian's ActiveMQ jars, and resolves with the messages that it received. */
export async function jmsPeer(role: 'ask' | 'answer', queue: string, ...args: string[]) {
  const { hostname, port } = new URL(brokerUrl());
  const { stdout } = await promisify(execFile)('java', [
    ...['-cp', '/usr/share/activemq/lib/*', path.join(__dirname, 'JmsPeer.java')],
    ...[`tcp://${hostname}:${Number(port) + 3}`, role, queue.replace('/queue/', ''), ...args],
  ]);
  return stdout
    .trim()
    .split('\n')
    .map((line) => Object.fromEntries(new URLSearchParams(line)));
}
