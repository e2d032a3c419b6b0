import { BeanDraft } from '../../ejb-jar/draft';
import { Element } from '../../ejb-jar/xml';
import type { Path } from '../../layer';
import type { Origin } from '../../model';
import type { Annotations, Found } from '../annotations';
import { inside } from '../classes';
import { UNDECIDED, type Remark } from '../listeners';
import type { JavaType } from '../syntax';
import { evaluateConstants } from './expressions';
import type { Placeholders } from './placeholders';

/** The part of the draft that one Spring class, or one of its listeners, becomes. */
export class SpringBean extends BeanDraft {
  readonly remarks: Remark[] = [];

  constructor(
    private readonly annotations: Annotations,
    name: string,
    readonly type: JavaType,
    at: Origin,
    private readonly placeholders: Placeholders,
  ) {
    super(annotations.draft, name, Element.of('bean', at, []));
  }

  /** An annotation's value with its placeholders filled in, or undefined if that leaves nothing. */
  read(found: Found, key: string): string | undefined {
    return this.readExactly(found, key).trim() || undefined;
  }

  readExactly(found: Found, key: string): string {
    const [text = ''] = found.texts(key);
    const filled = this.placeholders.resolve(text, this.type.source.module, found);
    return evaluateConstants(filled, this.annotations.constants, inside(this.type));
  }

  /** Sets the value, unless only running code could say what it is. Then it leaves a gap. */
  setKnown(keys: Path, value: string, at: Origin): void {
    if (value.includes('#{'))
      this.leaveOpen(keys, at, `its ${keys.join('.')} is a Spring expression, which is not evaluated`);
    else this.set(keys, value, at);
  }

  leaveOpen(keys: Path, at: Origin, cause: string): void {
    this.set(keys, UNDECIDED, at);
    this.error(at, cause, `write ${keys.join('.')} in mdb.yaml`, keys);
  }

  remark(keys: Path, text: string): void {
    this.remarks.push({ path: ['beans', this.name, ...keys], text });
  }
}
