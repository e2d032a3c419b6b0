/** The queue of a durable subscription, and what it takes from its topic. */
export interface StoredSubscription {
  queue: string;
  topic: string;
  selector: string;
}

export interface StoredMessage {
  position: number;
  queue: string;
  content: Buffer;
}

/** What must outlive the process. Changes made in one synchronous run are written together or not at all. */
export interface Journal {
  add(message: StoredMessage): void;
  remove(position: number): void;
  addSubscription(subscription: StoredSubscription): void;
  removeSubscription(queue: string): void;
  /** Calls back, in the order of these calls, once every change so far is on disk. Never, if writing fails. */
  whenWritten(act: () => void): void;
  /** Records a clean stop, and the positions of the remaining messages that have been delivered. */
  close(delivered: number[]): Promise<void>;
}

/** For a broker in memory. */
export const noJournal: Journal = {
  add() {},
  remove() {},
  addSubscription() {},
  removeSubscription() {},
  whenWritten: (act) => act(),
  close: async () => {},
};
