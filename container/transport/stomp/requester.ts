import { randomUUID } from 'node:crypto';
import { MdbError } from '../../../beans/errors';
import { hasCode } from '../../util/failures';
import type { Connection } from './connection';
import type { Frame } from './frame';
import type { Link } from './link';
import type { QueueCheck } from './queue-check';
import { sendFailure, unavailable } from './send-failure';
import { sendFrame } from './sendable';
import type { Envelope } from '../contract';
import { ID_HEADER } from '../headers';

const CHANNELS_KEPT = 8;

/** A connection and the temporary queue that lives as long as it does. Brokers want requests sent over the same one. */
interface Channel {
  replyTo: string;
  /** Never rejects: a failure to connect, or the connection's end, rejects every pending request instead. */
  connection: Promise<Connection | undefined>;
  /** By correlation id. */
  pending: Map<string, PendingRequest>;
  /** The same by message id, which JMS's other pattern of replying gives as the reply's correlation id. */
  byMessageId: Map<string, PendingRequest>;
  sends: number;
}

interface PendingRequest {
  reply: Promise<Envelope>;
  messageId?: string;
  resolve(reply: Envelope): void;
  reject(error: unknown): void;
}

/** Keeps a channel per destination, so that one destination's ERROR cannot take the replies of another with it. */
export class Requester {
  private readonly channels = new Map<string, Channel>();

  constructor(
    private readonly link: Link,
    private readonly queues: QueueCheck,
  ) {}

  async request(message: Envelope, signal: AbortSignal): Promise<Envelope> {
    signal.throwIfAborted();
    const { destination } = message;
    const correlationId = message.headers['correlation-id'] ?? randomUUID();
    const own = pendingRequest();
    const abort = (): void => own.reject(signal.reason);
    signal.addEventListener('abort', abort);
    let channel: Channel | undefined;
    try {
      // Replies to two requests with one correlation id could not be told apart, so those take turns.
      for (let earlier; (earlier = this.channels.get(destination)?.pending.get(correlationId));) {
        await Promise.race([earlier.reply.catch(() => {}), own.reply]);
      }
      channel = this.channels.get(destination) ?? this.openChannel(destination);
      channel.pending.set(correlationId, own);
      const headers = { ...message.headers, 'correlation-id': correlationId, 'reply-to': channel.replyTo };
      this.send(channel, own, { ...message, headers }, signal).catch(own.reject);
      return await own.reply;
    } finally {
      signal.removeEventListener('abort', abort);
      channel?.pending.delete(correlationId);
      if (channel?.byMessageId.get(own.messageId!) === own) channel.byMessageId.delete(own.messageId!);
      this.closeSpareChannels();
    }
  }

  private async send(channel: Channel, request: PendingRequest, message: Envelope, signal: AbortSignal): Promise<void> {
    const connection = await channel.connection;
    signal.throwIfAborted();
    if (!connection || connection.ended) return;
    const frame = sendFrame(message, this.link);
    request.messageId =
      this.link.profile.messageId?.(connection.session, ++channel.sends) ?? message.headers[ID_HEADER];
    if (request.messageId) channel.byMessageId.set(request.messageId, request);
    await connection.confirm([frame]).catch(() => {});
  }

  private openChannel(destination: string): Channel {
    const { link } = this;
    const name = `mdb.${link.options.clientName.replace(/[^\w-]/g, '_').slice(0, 64)}.${randomUUID()}`;
    const { replyTo, headers } = link.profile.replyQueue(name);
    const forget = (): void => {
      if (this.channels.get(destination) === channel) this.channels.delete(destination);
    };
    const fail = async (failure: MdbError | Promise<MdbError>): Promise<void> => {
      forget();
      const error = await failure;
      for (const request of channel.pending.values()) request.reject(error);
    };
    const open = async (): Promise<Connection | undefined> => {
      const connection = await this.queues
        .ensure(destination)
        .then(() => link.open())
        .catch(
          (error: unknown) =>
            void fail(hasCode(error, 'MDB_SEND_REFUSED') ? (error as MdbError) : unavailable(link, error)),
        );
      if (!connection) return undefined;
      connection.onEnd((reason) =>
        channel.pending.size > 0 ? void fail(sendFailure(link, destination, reason)) : forget(),
      );
      connection.onMessage = (frame) => this.receive(channel, frame);
      if (headers)
        await connection
          .confirm([{ command: 'SUBSCRIBE', headers: { ...headers, id: connection.subscriptionId } }])
          .catch(() => {});
      return connection;
    };
    const channel: Channel = { replyTo, connection: open(), pending: new Map(), byMessageId: new Map(), sends: 0 };
    this.channels.set(destination, channel);
    return channel;
  }

  private receive(channel: Channel, frame: Frame): void {
    const { headers, body, binary } = this.link.profile.decode(frame);
    const { 'correlation-id': correlationId = '' } = headers;
    const request = channel.pending.get(correlationId) ?? channel.byMessageId.get(correlationId);
    if (!request) this.link.options.log.debug('Dropped a reply that is late, or has no matching correlation-id');
    else if (frame.defect) request.reject(new MdbError('MDB_UNDECODABLE', `The reply is unusable. ${frame.defect}`));
    else request.resolve({ destination: channel.replyTo, headers, body, binary });
  }

  private closeSpareChannels(): void {
    for (const [destination, channel] of this.channels) {
      if (this.channels.size <= CHANNELS_KEPT) return;
      if (channel.pending.size > 0) continue;
      this.channels.delete(destination);
      void channel.connection.then((connection) => connection?.close());
    }
  }
}

function pendingRequest(): PendingRequest {
  const request = {} as PendingRequest;
  request.reply = new Promise((resolve, reject) => Object.assign(request, { resolve, reject }));
  return request;
}
