import { digest } from '../keys';

/** A number that follows one of these words names a cause, as in `HTTP 404`, and not a message. */
const WORD = /\b(?:http|status|code|errno|sqlstate)[ :=]+\d{1,5}(?![\w-])|([\w-]+)/gi;

/** A reason, with `*` for each word that may be its message's own: an id, an amount or a time. */
export function patternOf(reason: string): string {
  return reason.replace(WORD, (found, word?: string) => (word && /\d/.test(word) ? '*' : found));
}

/** Stored with each dead letter, so that the database can group them. */
export function causeKeyOf(reason: string): string {
  return digest([patternOf(reason)]).slice(0, 16);
}
