/** What one ported class must be. In Java, one class may serve several beans. */
export interface Role {
  listener: boolean;
  interceptor: boolean;
  beanManaged: boolean;
  /** The business methods that the descriptor names. */
  methods: Set<string>;
}

const GLOBALS_AND_IMPORTS =
  /^(Context|Error|Interceptor|Invocation|Message|MessageDrivenContext|MessageListener|Promise)$/;

export function isIdentifier(name: string): boolean {
  return /^[\p{ID_Start}_$][\p{ID_Continue}$]*$/u.test(name);
}

/** A name that is safe both for a class and for its file. */
export function className(name: string): string {
  const joined = name.replace(/(?:^|[^\p{L}\p{N}_]+)(.?)/gu, (_, first: string) => first.toUpperCase()).slice(0, 100);
  return /^\p{Lu}/u.test(joined) && isIdentifier(joined) ? joined : `Bean${joined.replace(/[^\p{L}\d_]/gu, '')}`;
}

export function skeleton(name: string, { listener, interceptor, beanManaged, methods }: Role): string {
  const declared = GLOBALS_AND_IMPORTS.test(name) ? `${name}Bean` : name;
  const types: string[] = [];
  const interfaces: string[] = [];
  const members: string[] = [];
  if (listener) {
    types.push('Message', 'MessageDrivenContext', 'MessageListener');
    interfaces.push('MessageListener');
    members.push(`  async onMessage(message: Message, ctx: MessageDrivenContext): Promise<void> {
    // TODO: port onMessage. Until then, this bean consumes each message and only logs it.
    ctx.log.warn('${declared} is not ported yet, and consumed a message', { destination: message.destination });
  }`);
  }
  if (interceptor) {
    types.push('Interceptor', 'Invocation');
    interfaces.push('Interceptor');
    members.push(`  async aroundInvoke(invocation: Invocation): Promise<unknown> {
    // TODO: port the @AroundInvoke method.
    return invocation.proceed();
  }`);
  }
  const business = [...methods].filter((method) => isIdentifier(method) && !/^(constructor|onMessage)$/.test(method));
  if (business.length > 0) types.unshift('Context');
  for (const method of business) {
    members.push(`  async ${method}(_ctx: Context, ..._args: unknown[]): Promise<unknown> {
    throw new Error('${declared}.${method} is not ported yet');
  }`);
  }
  if (!listener && !interceptor) members.unshift('  // TODO: port the business methods. Each takes ctx first.');

  return [
    types.length > 0 ? `import type { ${types.join(', ')} } from 'mdb-container';\n\n` : '',
    beanManaged ? '/** Begins and ends its own transactions, through `ctx.userTransaction`. */\n' : '',
    `export default class ${declared}${interfaces.length > 0 ? ` implements ${interfaces.join(', ')}` : ''} {\n`,
    `${members.join('\n\n')}\n}\n`,
  ].join('');
}
