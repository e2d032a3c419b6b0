import { readFileSync } from 'node:fs';
import net from 'node:net';
import tls from 'node:tls';
import { MdbError } from '../../../beans/errors';
import type { BrokerModel } from '../../../descriptors/model';

export interface Address {
  /** Without credentials. */
  label: string;
  virtualHost: string;
  login: string | undefined;
  passcode: string | undefined;
  dial(onOpen: () => void): net.Socket;
}

export function addressesOf(broker: BrokerModel): Address[] {
  return broker.urls.flatMap((text) => {
    const url = new URL(text);
    const secure = url.protocol === 'stomp+ssl:';
    const host = url.hostname.replace(/^\[|\]$/g, '');
    const port = Number(url.port || (secure ? 61614 : 61613));
    const label = `${url.protocol}//${url.hostname}:${port}`;
    // CONNECT has no escapes, so a line break would start a header of its own.
    const oneLine = (value: string): string | undefined => {
      if (!/[\r\n\0]/.test(value)) return value || undefined;
      throw new MdbError('MDB_BROKER_REFUSED', `The login, password or virtual host for ${label} has a line break`);
    };
    const address: Address = {
      label,
      virtualHost: oneLine(broker.virtualHost ?? decodeURIComponent(url.pathname.slice(1))) ?? '/',
      login: oneLine(decodeURIComponent(url.username)),
      passcode: oneLine(decodeURIComponent(url.password)),
      dial: (onOpen) =>
        secure ? tls.connect({ host, port, ...tlsOptions(host, broker.tls) }, onOpen) : net.connect(port, host, onOpen),
    };
    // RabbitMQ undoes escapes in CONNECT, against the specification, and nothing tells it apart before that frame.
    const [login, passcode] = [address.login, address.passcode].map((text) => text?.replaceAll('\\', '\\\\'));
    return login === address.login && passcode === address.passcode
      ? address
      : [address, { ...address, login, passcode }];
  });
}

/** Reads the files for each connection, so that a renewed certificate needs no restart. */
function tlsOptions(host: string, files: BrokerModel['tls'] = {}): tls.ConnectionOptions {
  const read = (path?: string): Buffer | undefined => (path ? readFileSync(path) : undefined);
  return {
    ca: read(files.ca),
    cert: read(files.cert),
    key: read(files.key),
    passphrase: files.passphrase,
    servername: files.servername ?? (net.isIP(host) ? undefined : host),
  };
}
