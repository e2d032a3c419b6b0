import { once } from 'node:events';
import net from 'node:net';

/** Stands between a client and a server that the test started, to fake network faults and outages. */
export class TcpProxy {
  /** The target's URL, credentials and path included, with the proxy's address. */
  url = '';
  /** Sees what clients send, before the server does. It may call `cut()`, and then the chunk is lost. */
  onClientData?: (chunk: Buffer) => void;
  private readonly server = net.createServer((client) => this.join(client));
  private readonly sockets = new Set<net.Socket>();
  private state: 'open' | 'stalled' | 'down' = 'open';

  private constructor(private readonly target: URL) {}

  static async start(targetUrl: string) {
    const proxy = new TcpProxy(new URL(targetUrl));
    await once(proxy.server.listen(0, '127.0.0.1'), 'listening');
    const url = new URL(targetUrl);
    url.host = `127.0.0.1:${(proxy.server.address() as net.AddressInfo).port}`;
    proxy.url = url.href;
    return proxy;
  }

  get connections() {
    return Math.ceil(this.sockets.size / 2);
  }

  /** Drops the current connections. New ones work. */
  cut() {
    for (const socket of this.sockets) socket.destroy();
  }

  /** Drops the current connections, and each new one, until `restore()`. */
  down() {
    this.state = 'down';
    this.cut();
  }

  /** Keeps connections open but passes nothing on, until `restore()`. */
  stall() {
    this.state = 'stalled';
    for (const socket of this.sockets) socket.pause();
  }

  restore() {
    this.state = 'open';
    for (const socket of this.sockets) socket.resume();
  }

  async close() {
    this.down();
    await new Promise((resolve) => this.server.close(resolve));
  }

  private join(client: net.Socket) {
    if (this.state === 'down') return void client.destroy();
    const server = net.connect(Number(this.target.port), this.target.hostname);
    client.on('data', (chunk) => this.onClientData?.(chunk));
    this.relay(client, server);
    this.relay(server, client);
  }

  private relay(from: net.Socket, to: net.Socket) {
    this.sockets.add(from);
    from.setNoDelay(true);
    from.on('data', (chunk) => to.destroyed || to.write(chunk));
    from.on('error', () => {});
    from.on('close', () => {
      this.sockets.delete(from);
      to.destroySoon();
    });
    if (this.state === 'stalled') from.pause();
  }
}
