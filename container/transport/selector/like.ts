const ANY_RUN = Symbol('%');
const ANY_ONE = Symbol('_');

function tokensOf(pattern: string, escape: string | null): (string | symbol)[] {
  const characters = [...pattern];
  const tokens: (string | symbol)[] = [];
  for (let index = 0; index < characters.length; index++) {
    const [character, next] = [characters[index]!, characters[index + 1]];
    if (character === escape && (next === '%' || next === '_' || next === escape)) tokens.push(characters[++index]!);
    else if (character === '_') tokens.push(ANY_ONE);
    else if (character !== '%') tokens.push(character);
    else if (tokens.at(-1) !== ANY_RUN) tokens.push(ANY_RUN);
  }
  return tokens;
}

/**
 * Follows every way of matching at once, so it reads each character once and never backtracks (the shift-and method).
 * Bit N of the state says that the text so far fits the pattern's first N characters, not counting `%`.
 */
export function compileLike(pattern: string, escape: string | null): (text: string) => boolean {
  const enteredBy = new Map<string, bigint>();
  let enteredByAny = 0n;
  let looping = 0n;
  let last = 1n;
  for (const token of tokensOf(pattern, escape)) {
    if (token === ANY_RUN) {
      looping |= last;
      continue;
    }
    last <<= 1n;
    if (typeof token === 'string') enteredBy.set(token, (enteredBy.get(token) ?? 0n) | last);
    else enteredByAny |= last;
  }

  return (text) => {
    let state = 1n;
    for (const character of text) {
      state = ((state << 1n) & ((enteredBy.get(character) ?? 0n) | enteredByAny)) | (state & looping);
      if (state === 0n) return false;
    }
    return (state & last) !== 0n;
  };
}
