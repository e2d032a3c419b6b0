import { spawn } from 'node:child_process';
import { once } from 'node:events';
import path from 'node:path';
import { createInterface } from 'node:readline';
import { brokerUrl } from '../transport/broker';

/** What JmsPeer.java sends as text. */
export const JAVA_TEXT = 'Grüße 注文 🎉 \0 end';

type Role = 'ask' | 'answer' | 'answerByMessageId' | 'echo' | 'map' | 'send' | 'request' | 'subscribe';

const jobs = [];
let java;
let exited;

/**
 * One JVM serves a test file. It uses Debian's ActiveMQ client, unless MDB_TEST_JMS_CLASSPATH and MDB_TEST_JMS_FACTORY
 * name another. The broker takes it three ports above STOMP's.
 */
beforeAll(() => {
  const {
    MDB_TEST_JMS_CLASSPATH: classpath = '/usr/share/activemq/lib/*',
    MDB_TEST_JMS_FACTORY: factory = 'org.apache.activemq.ActiveMQConnectionFactory',
  } = process.env;
  const { hostname, port } = new URL(brokerUrl());
  java = spawn('java', [
    ...['-XX:TieredStopAtLevel=1', '-XX:+UseSerialGC', '-cp', classpath, path.join(__dirname, 'JmsPeer.java'), factory],
    `tcp://${hostname}:${Number(port) + 3}`,
  ]);
  let errors = '';
  java.stderr.on('data', (chunk) => (errors += chunk));
  exited = once(java, 'close').then(() => jobs.forEach((job) => job(['failed', errors])));
  createInterface(java.stdout).on('line', (line) => {
    const [number, ...answer] = line.trim().split(' ');
    jobs[number]?.(answer);
  });
});

afterAll(() => {
  java.stdin.end();
  return exited;
});

/** Has JmsPeer.java play a role, and resolves with the messages that it received. An object describes one to send. */
export async function jmsPeer(role: Role, destination: string, ...args: (string | Record<string, string>)[]) {
  const words = args.map((argument) => (typeof argument === 'string' ? argument : `${new URLSearchParams(argument)}`));
  const [outcome, ...messages] = await new Promise<string[]>((resolve) => {
    java.stdin.write(`${[jobs.push(resolve) - 1, role, destination, ...words].map(encodeURIComponent).join(' ')}\n`);
  });
  if (outcome !== 'ok') throw new Error(`JmsPeer failed: ${messages.join(' ')}`);
  return messages.map((message) => Object.fromEntries(new URLSearchParams(message)));
}
