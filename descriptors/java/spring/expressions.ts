import type { Scope } from '../classes';
import type { Constants } from '../constants';

/** Text in quotes, or a constant as in `T(shop.Queues).ORDERS`. */
const TERM = /'((?:[^']|'')*)'|T\(([\w.$]+)\)\.(\w+)/g;
const SUM = new RegExp(String.raw`#\{\s*(?:${TERM.source})(?:\s*\+\s*(?:${TERM.source}))*\s*\}`, 'g');

/** Replaces each Spring expression that only joins text and constants. Any other needs the running application. */
export function evaluateConstants(text: string, constants: Constants, scope: Scope): string {
  return text.replace(SUM, (expression) => {
    const values = [...expression.matchAll(TERM)].map(([, quoted, type, field]) => {
      if (quoted !== undefined) return quoted.replaceAll("''", "'");
      const { value, gaps } = constants.evaluate({ is: 'name', name: `${type!.replaceAll('$', '.')}.${field}` }, scope);
      return gaps.length === 0 ? value : undefined;
    });
    const isKnown = !values.includes(undefined) && (values.length === 1 || typeof values[0] === 'string');
    return isKnown ? values.join('') : expression;
  });
}
