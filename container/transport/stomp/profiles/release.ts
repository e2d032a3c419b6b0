/** A broker's version, as its `server` header gives it. */
export class Release {
  private readonly numbers: number[] | undefined;

  constructor(server: string, product: string) {
    this.numbers = new RegExp(`^${product}/(\\d+)\\.(\\d+)(?:\\.(\\d+))?`, 'i')
      .exec(server)
      ?.slice(1)
      .map((part) => Number(part ?? 0));
  }

  get known(): boolean {
    return this.numbers !== undefined;
  }

  /**
   * Whether it has a change that came with these versions: one for each major version that got it, oldest first.
   * A broker that hides its version is taken to be current.
   */
  since(...versions: string[]): boolean {
    const { numbers } = this;
    if (!numbers) return true;
    const first = versions
      .map((version) => version.split('.').map(Number))
      .findLast(([major]) => major! <= numbers[0]!);
    return first !== undefined && (numbers.map((number, at) => number - first[at]!).find(Boolean) ?? 0) >= 0;
  }
}
