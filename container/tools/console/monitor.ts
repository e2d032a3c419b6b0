import { randomUUID } from 'node:crypto';
import type { Log } from '../../../beans/log';
import type { Observer } from '../../engine/delivery/observer';
import type { Container } from '../../app/container';
import type { Status } from './contract';
import { RecentDeliveries } from './recent-deliveries';
import { Exposition } from './metrics';
import { WatchedModule } from './watched-module';

/** Everything that the console knows about the modules of the process. */
export class Monitor {
  readonly recent = new RecentDeliveries();
  readonly exposition: Exposition;
  private readonly run = randomUUID();
  private readonly modules = new Map<string, WatchedModule>();

  constructor(
    private readonly current: () => readonly Container[],
    log: Log,
  ) {
    this.exposition = new Exposition(
      () => current().map((container) => [container, this.module(container.model.name)]),
      log,
    );
  }

  get containers(): readonly Container[] {
    return this.current();
  }

  module(name: string): WatchedModule {
    if (!this.modules.has(name)) this.modules.set(name, new WatchedModule());
    return this.modules.get(name)!;
  }

  observers(name: string): Observer[] {
    const module = this.module(name);
    return [this.exposition.observer(name), this.recent.observer(name), { finished: (done) => module.count(done) }];
  }

  sample(): void {
    for (const container of this.containers) void this.module(container.model.name).sample(container);
  }

  scrape(): Promise<string> {
    return this.exposition.scrape();
  }

  async status(): Promise<Status> {
    const modules = this.containers.map((container) => this.module(container.model.name).status(container));
    return { modules: await Promise.all(modules), run: this.run, delivered: this.recent.count, now: Date.now() };
  }

  /** The status with the start of every list, in one answer. */
  async overview(): Promise<object> {
    const modules = this.containers.map((container) => this.module(container.model.name).overview(container));
    return { modules: await Promise.all(modules), deliveries: this.recent.list(), now: Date.now() };
  }
}
