/** Text that any database will take: PostgreSQL refuses NUL, and half of a surrogate pair. */
export function storable(text: string, longest: number): string {
  return text.slice(0, longest).replace(/\0|\p{Surrogate}/gu, '\uFFFD');
}
