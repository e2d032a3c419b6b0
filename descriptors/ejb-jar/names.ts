import { basename } from 'node:path';
import type { Origin } from '../model';
import { quote } from '../problems';
import { linkTarget, localName, type Draft } from './draft';
import type { Element } from './xml';

const MAX_LINKS = 6;

/** What one element says a name stands for: another name, or the broker's. */
interface Statement {
  at: Element;
  /** The bean or other component that says so. */
  owner: Element;
  /** Whether other modules can see it. */
  isShared: boolean;
  link?: string;
  brokerName?: string;
}

/** Where a name leads from one component. */
export interface Route {
  /** The name, and each that it leads to. */
  names: string[];
  /** The module in which the last name has this meaning, if others may give it another. */
  module?: string;
  brokerName?: string;
}

/** The names of destinations, each in the scope that Java gives it. */
export class Names {
  private readonly statements = new Map<string, Statement[]>();

  constructor(
    private readonly draft: Draft,
    private readonly moduleOf: (origin: Origin) => string,
  ) {}

  /** Takes a reference or a `<message-destination>`. */
  link(name: string | undefined, at: Element, owner: Element): void {
    const link = at.textOf('message-destination-link') ?? at.textOf('lookup-name') ?? at.textOf('mapped-name');
    if (!name || !link || globalName(name) === globalName(linkTarget(link))) return;
    this.add(name, { at, owner, link, isShared: !at.name.endsWith('-ref') || /^java:(?!comp|module)/.test(name) });
  }

  define(name: string, brokerName: string, at: Element, owner: Element): void {
    this.add(name, { at, owner, brokerName, isShared: !isOfModule(name) });
  }

  follow(link: string, owner: Element, earlier: string[] = []): Route {
    const name = localName(linkTarget(link));
    const names = [...earlier, name];
    const statement = this.statementOf(link, owner);
    const next = statement?.link && localName(linkTarget(statement.link));
    if (next && !names.includes(next) && names.length < MAX_LINKS)
      return this.follow(statement.link!, statement.owner, names);
    return { names, brokerName: statement?.brokerName, module: isOfModule(name) ? this.moduleOf(owner) : undefined };
  }

  private add(name: string, statement: Statement): void {
    const key = globalName(name);
    if (!this.statements.has(key)) this.statements.set(key, []);
    this.statements.get(key)!.push(statement);
  }

  /** The nearest: the component's own, then its module's, then any. `orders.jar#Name` says which module to ask. */
  private statementOf(link: string, from: Element): Statement | undefined {
    const name = localName(linkTarget(link));
    const all = this.statements.get(globalName(name)) ?? [];
    const jar = /([^/]+)\.[jw]ar#/.exec(link)?.[1]!.replace(/-\d.*/, '');
    const scopes: ((statement: Statement) => boolean)[] = [
      ({ owner }) => (jar ? basename(this.moduleOf(owner)) === jar : owner === from),
      ({ owner }) => !jar && this.moduleOf(owner) === this.moduleOf(from),
      ({ isShared }) => isShared,
    ];
    const nearest = all.filter(scopes.find((isIn) => all.some(isIn)) ?? (() => false));
    const chosen = nearest.at(-1);
    const other = nearest.find(({ link, brokerName }) => link !== chosen!.link || brokerName !== chosen!.brokerName);
    if (chosen && other) {
      const cause = `${quote(name)} has another meaning ${other.at.placeFrom(chosen.at)}`;
      this.draft.guess(chosen.at, cause, 'state the right one in mdb.yaml, under destinations', {
        settledBy: [['destinations', name]],
      });
    }
    return chosen;
  }
}

/** JBoss takes `java:/queue/A`, `/queue/A` and `queue/A` for one name, and a remote client's `queue/A` is exported. */
export function globalName(name: string): string {
  return localName(name).replace(/^(java:(jboss\/exported)?)?\//, '');
}

function isOfModule(name: string): boolean {
  return /^java:(module|comp)\//.test(name);
}
