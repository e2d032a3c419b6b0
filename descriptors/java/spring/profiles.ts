/** The profiles that the properties under `spring.profiles` switch on. A later one wins over an earlier. */
export function activeProfiles(property: (key: string) => string | undefined): string[] {
  const names = (key: string): string[] => (property(key) ?? '').split(/\s*,\s*/).filter(Boolean);
  const active = new Set<string>();
  const add = (name: string): void => {
    if (active.has(name)) return;
    active.add(name);
    names(`group.${name}`).forEach(add);
  };
  const stated = [[...names('include'), ...names('active')], names('default'), ['default']];
  stated.find(({ length }) => length > 0)!.forEach(add);
  return [...active];
}

/** Whether a condition such as `prod`, `!test` or `eu & (prod | staging)` is met. */
export function holds(condition: string, active: string[]): boolean {
  const flat = (part: string): boolean =>
    part.split('|').some((all) =>
      all.split('&').every((term) => {
        const name = term.replace('!', '').trim();
        return (name === '\0true' || active.includes(name)) !== term.includes('!');
      }),
    );
  const reduced = condition.replace(/\(([^()]*)\)/g, (_, inner: string) => `\0${flat(inner)}`);
  return reduced === condition ? flat(condition) : holds(reduced, active);
}
