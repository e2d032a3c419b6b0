/** A bean's dead letters that died of one cause. */
export interface DeadLetterGroup {
  bean: string;
  /** Their reason, with `*` for its numbers and ids if those vary. The filter `cause` takes it. */
  cause: string;
  /** The reason of the latest. */
  reason: string;
  count: number;
  firstDiedAt: Date;
  lastDiedAt: Date;
}

/** A few reasons that differ in a number, such as `HTTP 404` and `HTTP 503`, are causes. Many are one cause that quotes its message. */
const MAX_VARIANTS = 5;

function patternOf(reason: string): string {
  return reason.replace(/[\w-]+/g, (word) => (/\d/.test(word) ? '*' : word));
}

export function hasCause(reason: string, cause: string): boolean {
  return reason === cause || patternOf(reason) === cause;
}

/** Merges groups of one reason each into causes, the largest first. */
export function groupByCause(reasons: Omit<DeadLetterGroup, 'cause'>[]): DeadLetterGroup[] {
  const families = new Map<string, { pattern: string; variants: Map<string, DeadLetterGroup> }>();
  for (const found of reasons) {
    const pattern = patternOf(found.reason);
    const name = JSON.stringify([found.bean, pattern]);
    if (!families.has(name)) families.set(name, { pattern, variants: new Map() });
    const { variants } = families.get(name)!;
    const [group, known] = [{ ...found, cause: found.reason }, variants.get(found.reason)];
    variants.set(found.reason, known ? merge(known, group) : group);
  }
  return [...families.values()]
    .flatMap(({ pattern, variants }) =>
      variants.size > MAX_VARIANTS || variants.has(pattern)
        ? { ...[...variants.values()].reduce(merge), cause: pattern }
        : [...variants.values()],
    )
    .sort((a, b) => b.count - a.count || +a.firstDiedAt - +b.firstDiedAt);
}

function merge(a: DeadLetterGroup, b: DeadLetterGroup): DeadLetterGroup {
  return {
    ...(a.lastDiedAt > b.lastDiedAt ? a : b),
    count: a.count + b.count,
    firstDiedAt: a.firstDiedAt < b.firstDiedAt ? a.firstDiedAt : b.firstDiedAt,
  };
}
