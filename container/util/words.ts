export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}

/** Quotes a name for the shell, if it needs that. */
export function shellWord(name: string): string {
  return /^\w[\w.:/@-]*$/.test(name) ? name : `'${name.replaceAll("'", "'\\''")}'`;
}
