export type MemberRole = 'listener' | 'business' | 'timer' | 'lifecycle' | 'aroundInvoke';

export interface Member {
  role: MemberRole;
  comment: string[];
  /** Of a business method, where they are known: its parameters after `ctx`, and its result. */
  signature?: { parameters: string[]; result: string };
}

export const NOT_PORTED = 'is not ported yet';

const TAKEN_NAMES =
  /^(Array|Buffer|Context|Date|Error|Interceptor|Invocation|Map|Message|MessageDrivenContext|MessageListener|Object|Promise|Set|Timer)$/;

export function isIdentifier(name: string): boolean {
  return /^[\p{ID_Start}_$][\p{ID_Continue}$]*$/u.test(name);
}

/** Whether a skeleton can declare a type of this name without hiding one that it needs. */
export function isFreeName(name: string): boolean {
  return /^\p{Lu}/u.test(name) && isIdentifier(name) && !TAKEN_NAMES.test(name);
}

/** A name that is safe both for a class and for its file. */
export function className(name: string): string {
  const joined = name.replace(/(?:^|[^\p{L}\p{N}_]+)(.?)/gu, (_, first: string) => first.toUpperCase()).slice(0, 100);
  return /^\p{Lu}/u.test(joined) && isIdentifier(joined) ? joined : `Bean${joined.replace(/[^\p{L}\d_]/gu, '')}`;
}

export function docComment(lines: string[], indent: string = ''): string {
  const safe = lines.map((line) => line.replace(/[\p{Cc}\u2028\u2029]/gu, ' ').replaceAll('*/', '*\\/'));
  if (safe.length < 2) return safe.map((line) => `${indent}/** ${line} */\n`).join('');
  return ['/**', ...safe.map((line) => ` * ${line}`.trimEnd()), ' */'].map((line) => `${indent}${line}\n`).join('');
}

/** What one ported class must have. In Java, one class may serve several beans. */
export class Skeleton {
  readonly name: string;
  readonly comment = new Set<string>();
  readonly members = new Map<string, Member>();
  /** The Java classes that its signatures name. */
  readonly aliases = new Set<string>();

  constructor(name: string) {
    this.name = isFreeName(name) ? name : `${name}Bean`;
  }

  /** The first role that a method is given stays. */
  add(name: string, role: MemberRole): void {
    if (isIdentifier(name) && name !== 'constructor' && !this.members.has(name))
      this.members.set(name, { role, comment: [] });
  }

  text(): string {
    const roles = new Set([...this.members.values()].map(({ role }) => role));
    const interfaces = [
      ...(roles.has('listener') ? ['MessageListener'] : []),
      ...(this.members.get('aroundInvoke')?.role === 'aroundInvoke' ? ['Interceptor'] : []),
    ];
    const types = new Set(interfaces);
    const members = [...this.members].map(([name, member]) => {
      const code = this.method(name, member, roles.has('listener'));
      for (const [, type] of code.matchAll(/: (Context|Invocation|Message|MessageDrivenContext|Timer)\b/g))
        types.add(type!);
      return docComment(member.comment, '  ') + code;
    });
    const aliases = [...this.aliases]
      .filter((alias) => alias !== this.name)
      .sort()
      .map((alias) => `type ${alias} = unknown;\n`);
    return [
      types.size > 0 ? `import type { ${[...types].sort().join(', ')} } from 'mdb-container';\n\n` : '',
      aliases.length > 0 ? `// TODO: port these types.\n${aliases.join('')}\n` : '',
      docComment([...this.comment]),
      `export default class ${this.name}${interfaces.length > 0 ? ` implements ${interfaces.join(', ')}` : ''} {\n`,
      `${members.join('\n\n') || '  // TODO: port the business methods. Each takes ctx first.'}\n}\n`,
    ].join('');
  }

  private method(name: string, { role, signature }: Member, inListener: boolean): string {
    const declare = (parameters: string[], result: string, ...body: string[]): string =>
      `  async ${name}(${parameters.join(', ')}): Promise<${result}> {\n${body.map((line) => `    ${line}\n`).join('')}  }`;
    switch (role) {
      case 'listener':
        return declare(
          ['_message: Message', '_ctx: MessageDrivenContext'],
          'void',
          '// TODO: port onMessage, and then remove paused from this bean in mdb.yaml.',
          `throw new Error('${this.name}.${name} ${NOT_PORTED}');`,
        );
      case 'timer':
        return declare(
          inListener ? ['timer: Timer', 'ctx: Context'] : ['ctx: Context', 'timer: Timer'],
          'void',
          `// TODO: port ${name}. Until then, each run is only logged.`,
          `ctx.log.warn('${this.name}.${name} is not ported yet, and was due', { at: timer.at });`,
        );
      case 'lifecycle':
        return declare(['_ctx: Context'], 'void', `// TODO: port ${name}.`);
      case 'aroundInvoke':
        return declare(
          ['invocation: Invocation', '_ctx: Context'],
          'unknown',
          `// TODO: port ${name}.`,
          'return invocation.proceed();',
        );
      case 'business':
        return declare(
          ['_ctx: Context', ...(signature?.parameters ?? ['..._args: unknown[]'])],
          signature?.result ?? 'unknown',
          `throw new Error('${this.name}.${name} ${NOT_PORTED}');`,
        );
    }
  }
}
