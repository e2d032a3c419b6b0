import type { ResourceContext, ResourceFactory } from '../../beans';
import { MdbError } from '../../beans/errors';
import { locate } from '../../descriptors';
import type { ModuleModel } from '../../descriptors/model';
import { messageOf } from '../util/failures';

const DISPOSERS = [Symbol.asyncDispose, Symbol.dispose, 'dispose', 'close'];

/** A module's resources: made in the descriptor's order, and disposed in reverse. */
export class ResourceSet {
  readonly byName: Record<string, unknown>;
  private readonly made: string[] = [];

  /** What the caller supplies stays the caller's to dispose. */
  constructor(supplied: object = {}) {
    this.byName = { ...supplied };
  }

  async make(model: ModuleModel, factories: Map<string, ResourceFactory>, ctx: ResourceContext): Promise<void> {
    for (const [name, factory] of factories) {
      try {
        this.byName[name] = await factory(ctx);
        this.made.push(name);
      } catch (cause) {
        const where = locate(model.resources[name]!.origin);
        const message = `the resource ${name} could not be made: ${messageOf(cause)}; correct its factory, or what that connects to`;
        throw new MdbError('MDB_RESOURCE_FAILED', `${where}: ${message}`, { cause });
      }
    }
    Object.freeze(this.byName);
  }

  async dispose(onError: (name: string, error: unknown) => void): Promise<void> {
    for (const name of this.made.splice(0).reverse()) {
      const resource = Object(this.byName[name]) as Record<PropertyKey, unknown>;
      const dispose = DISPOSERS.map((key) => resource[key]).find((member) => typeof member === 'function');
      try {
        await dispose?.call(resource);
      } catch (error) {
        onError(name, error);
      }
    }
  }
}
