import { unwatchFile, watchFile, type Stats } from 'node:fs';
import { dirname } from 'node:path';
import { setTimeout as pause } from 'node:timers/promises';
import { MdbError } from '../../../beans/errors';
import type { Log } from '../../../beans/log';
import { DescriptorError } from '../../../descriptors';
import type { ModuleModel } from '../../../descriptors/model';
import { hostBroker } from '../../transport/embedded';
import { CoalescingTask } from '../../util/coalescing-task';
import { prepare, type Blueprint } from '../../app/blueprint';
import type { Container } from '../../app/container';
import { ReloadingImporter } from '../../app/loading/importer';
import { messageOf } from '../../util/failures';

// Polled by path, which sees through editors that save by renaming, and works on mounted folders.
const POLL_MS = 150;
/** Lets a save of several files finish. */
const SETTLE_MS = 100;

/** `mdb run --watch` for one descriptor: replaces its container when a file changes, unless the new version is broken. */
export class Reloader {
  private readonly importer = new ReloadingImporter();
  private readonly task = new CoalescingTask(() => this.reload());
  private readonly watched = new Set<string>();
  private running: { blueprint: Blueprint; container: Container } | undefined;
  private stopped = false;

  constructor(
    private readonly descriptor: string,
    private readonly start: (blueprint: Blueprint) => Promise<Container>,
    private readonly log: Log,
    /** Is told why the module does not run the code in its files, and with `undefined` that it does again. */
    private readonly onOutdated: (module: string, problem: string | undefined) => void = () => {},
  ) {}

  prepare(): Promise<Blueprint> {
    this.importer.reset();
    return prepare(this.descriptor, {}, this.importer.load);
  }

  async deploy(blueprint: Blueprint): Promise<void> {
    this.watch(this.filesOf(blueprint.model));
    this.running = { blueprint, container: await this.start(blueprint) };
  }

  async stop(): Promise<void> {
    this.stopped = true;
    this.watch([]);
    await this.task.finished();
    await this.running?.container.stop();
  }

  private readonly onChange = (now: Stats, before: Stats): void => {
    if (now.ctimeMs !== before.ctimeMs || now.ino !== before.ino) this.task.request();
  };

  private filesOf({ files, migrations }: ModuleModel): string[] {
    return [...files, ...this.importer.files, ...(migrations ? [migrations.directory] : [])];
  }

  private watch(files: string[]): void {
    const wanted = new Set(this.stopped ? [] : files);
    for (const file of this.watched) if (!wanted.has(file)) unwatchFile(file, this.onChange);
    for (const file of wanted) if (!this.watched.has(file)) watchFile(file, { interval: POLL_MS }, this.onChange);
    this.watched.clear();
    for (const file of wanted) this.watched.add(file);
  }

  private async reload(): Promise<void> {
    await pause(SETTLE_MS);
    if (this.stopped || this.task.pending || !this.running) return;
    let next: Blueprint;
    try {
      next = await this.prepare();
    } catch (error) {
      // The remedy may be a file that does not exist yet, which shows as a change of its folder.
      const named = error instanceof DescriptorError ? error.problems.map(({ file }) => file) : [];
      const files = [...this.filesOf(this.running.blueprint.model), ...named];
      this.watch([...files, ...files.map(dirname)]);
      return this.refuse('The new version is broken, so the old one keeps running', error);
    }
    await this.replace(this.running, next).catch((error: unknown) =>
      this.refuse('Nothing is running until the next change', error),
    );
  }

  private async replace(old: { blueprint: Blueprint; container: Container }, next: Blueprint): Promise<void> {
    const { broker, directory } = old.blueprint.model;
    const [url = ''] = broker.urls;
    // The embedded broker stays up between the two, so that its other clients notice nothing.
    const sameEmbedded = url.startsWith('embedded:') && url === next.model.broker.urls[0];
    const hosted = sameEmbedded ? await hostBroker({ url, directory, log: this.log }) : undefined;
    try {
      await old.container.stop();
      await this.deploy(next);
      await this.assertInstantiable();
      this.onOutdated(next.model.name, undefined);
      this.log.info('Redeployed');
    } catch (error) {
      this.refuse('The new version is broken, so the old one starts again', error, old.blueprint);
      // The fault may be in a new migration, which the old version would otherwise try too.
      const blueprint = { ...old.blueprint, model: { ...old.blueprint.model, migrations: undefined } };
      this.running = { blueprint: old.blueprint, container: await this.start(blueprint) };
    } finally {
      await hosted?.release();
    }
  }

  private refuse(consequence: string, error: unknown, { model } = this.running!.blueprint): void {
    const problem = `${consequence}: ${messageOf(error)}`;
    this.onOutdated(model.name, problem);
    this.log.error(problem);
  }

  private async assertInstantiable(): Promise<void> {
    const { container } = this.running!;
    for (const consumer of container.consumers) {
      const { error } = consumer.health();
      if (error === undefined) continue;
      await container.stop();
      throw new MdbError('MDB_BEAN_FAILED', `no instance of ${consumer.bean.name} can be made: ${error}`);
    }
  }
}
