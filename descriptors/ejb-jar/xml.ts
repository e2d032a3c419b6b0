import { DOMParser, type Element as DomElement } from '@xmldom/xmldom';
import { MAX_DEPTH } from '../layer';
import { unreadable } from '../problems';
import { decode } from '../text';
import { substituteEarly, type Variables } from '../variables';

const MAX_TAGS = 200_000;

/** An element, without its namespace or prefix, and with its name in lower case. */
export class Element {
  constructor(
    readonly name: string,
    readonly line: number,
    /** Untrimmed, for the few values in which a space counts. */
    readonly rawText: string,
    /** With its variables still in it. */
    readonly written: string,
    readonly children: Element[],
  ) {}

  get text(): string {
    return this.rawText.trim();
  }

  /** The descendants along a path of names. */
  all(...names: string[]): Element[] {
    return names.reduce<Element[]>(
      (parents, name) => parents.flatMap(({ children }) => children.filter((child) => child.name === name)),
      [this],
    );
  }

  /** The first such descendant that has text. */
  first(...names: string[]): Element | undefined {
    return this.all(...names).find(({ text }) => text);
  }

  textOf(...names: string[]): string | undefined {
    return this.first(...names)?.text;
  }
}

/** The parser reads no DTD and expands no entity but XML's own five. */
export function parseXml(file: string, bytes: Buffer, variables: Variables): Element {
  // The declaration has done its job, and would be an error after a blank line or a licence comment.
  const text = decode(file, bytes, encodingOf(bytes)).replace(/<\?xml\s[^<>]*\?>/, (all) => all.replace(/\S/g, ' '));
  if (!text.trim()) throw unreadable({ file }, 'the file is empty', 'name an ejb-jar.xml');
  if (text.split('<', MAX_TAGS + 1).length > MAX_TAGS) {
    throw unreadable({ file }, `the file has over ${MAX_TAGS} tags`, 'split the module');
  }
  const convert = (node: DomElement, depth: number): Element => {
    const line = node.lineNumber ?? 1;
    if (depth > MAX_DEPTH) throw unreadable({ file, line }, `elements nest over ${MAX_DEPTH} deep`, 'flatten them');
    const children: Element[] = [];
    let content = '';
    for (let child = node.firstChild; child; child = child.nextSibling) {
      if (child.nodeType === node.ELEMENT_NODE) children.push(convert(child as DomElement, depth + 1));
      if (child.nodeType === node.TEXT_NODE || child.nodeType === node.CDATA_SECTION_NODE) content += child.nodeValue;
    }
    return new Element(
      node.localName!.toLowerCase(),
      line,
      substituteEarly(content, variables),
      content.trim(),
      children,
    );
  };
  return convert(parse(file, text), 0);
}

function parse(file: string, text: string): DomElement {
  let mistake: { message: string; line?: number } | undefined;
  const parser = new DOMParser({
    onError(level, message, context: { locator?: { lineNumber?: number } }) {
      if (level === 'warning') return;
      mistake ??= { message, line: context.locator?.lineNumber || undefined };
      throw new Error(message);
    },
  });
  try {
    return parser.parseFromString(text, 'text/xml').documentElement!;
  } catch (error) {
    const { message, line } = mistake ?? { message: (error as Error).message };
    const entity = /^entity not found:(&[\w.-]+;)/.exec(message)?.[1];
    if (entity) throw unreadable({ file, line }, `the entity ${entity} is not expanded`, 'write its text in its place');
    const remedy = 'close every tag, and write &lt; for < and &amp; for & in text';
    throw unreadable({ file, line }, `the XML is not well formed (${message.split('\n')[0]!.slice(0, 120)})`, remedy);
  }
}

/** As XML prescribes: a byte order mark, else the declaration, else UTF-8. */
function encodingOf(bytes: Buffer): string {
  const head = bytes.toString('latin1', 0, 200);
  if (head.startsWith('\xff\xfe') || head.startsWith('<\0')) return 'UTF-16LE';
  if (head.startsWith('\xfe\xff') || head.startsWith('\0<')) return 'UTF-16BE';
  const declared = /^\s*<\?xml[^>]*\sencoding\s*=\s*["']([\w.-]+)/.exec(head)?.[1];
  return declared && !/ascii|utf-?16/i.test(declared) ? declared : 'UTF-8';
}
