import { UndecodableMessageError } from './errors';

/** Marks a message whose empty body may stand in for one that the broker does not give to STOMP clients. */
export const STAND_IN_HEADER = 'mdb-stand-in';

export const EMPTY_BODY_CAUSE =
  'A Java MapMessage, ObjectMessage or StreamMessage arrives over STOMP with no body. For a MapMessage on ActiveMQ, ' +
  'set broker.mapMessages; otherwise have the sender use a TextMessage or a BytesMessage';

export function refuseStandIn(body: Buffer, headers: Readonly<Record<string, string>>): void {
  if (body.length > 0 || headers[STAND_IN_HEADER] === undefined) return;
  throw new UndecodableMessageError(
    `The body is empty, and may not be what was sent, so it can be neither read nor passed on. ${EMPTY_BODY_CAUSE}`,
  );
}
