import { existsSync } from 'node:fs';
import { basename, dirname } from 'node:path';
import { beanModel, type ModuleScope } from './bean';
import { brokerModel } from './broker';
import { callbacksModel } from './callbacks';
import { CodeFinder } from './code';
import { datasourceModel } from './datasource';
import type { ReadOptions } from './descriptor';
import { Destinations } from './destinations';
import { valueAt, type Settings } from './layer';
import type { BeanModel, ModuleModel } from './model';
import { quote } from './problems';
import type { Report } from './report';
import { checkSharedQueues, refuseSeconds } from './slips';
import { validate } from './validate';

/** Builds as much of the model as the settings allow, and reports the rest. */
export function moduleModel(
  settings: Settings,
  { directory, files }: Pick<ModuleModel, 'directory' | 'files'>,
  { modules = true, checkSelector }: ReadOptions,
  report: Report,
): ModuleModel {
  const valid = validate(settings, report);
  const name = valid.name ?? (basename(directory) || 'module');
  if (!valid.name) {
    const remedy = `give it a name (in ejb-jar.xml, a module-name). If it has run without one, that is ${quote(name)}`;
    report.error(['name'], 'the module has no name, under which to keep its stored work', remedy);
  }
  const finder = new CodeFinder([...new Set([directory, ...files.map(dirname).reverse()])], modules, report);
  const destinations = new Destinations(valid.destinations, report);
  const interceptors = finder.findAll(valid.interceptors, ['interceptors']);
  const interceptorCallbacks = new Map(
    Object.entries(valid.interceptorCallbacks).map(([key, methods]) => [
      key,
      callbacksModel(methods, report.origin(['interceptorCallbacks', key])),
    ]),
  );
  const scope: ModuleScope = {
    env: valid.env,
    maxMessageBytes: valid.broker.maxMessageSize,
    interceptors,
    interceptorCallbacks,
    destinations,
    finder,
    report,
    checkSelector,
  };
  const beans = Object.entries(valid.beans).map(([name, bean]) =>
    beanModel({ name, bean, stated: valueAt(settings, ['beans', name]) as Settings }, scope),
  );
  checkAcrossBeans(beans, report);
  checkSharedQueues(beans, report);
  checkPropagate(valid.propagate, report);
  refuseSeconds(settings, report);

  const migrations = valid.migrations && report.resolve(['migrations'], valid.migrations.replaceAll('\\', '/'));
  if (migrations && modules && !existsSync(migrations)) {
    const cause = `migrations names the folder ${quote(valid.migrations)}, which does not exist`;
    report.error(['migrations'], cause, 'check the path, which is relative to the descriptor');
  }
  return {
    name,
    directory,
    files,
    broker: brokerModel(valid.broker, report),
    datasource: datasourceModel(valid.datasource, { name, directory }, report),
    migrations: migrations ? { directory: migrations, origin: report.origin(['migrations']) } : undefined,
    migrate: valid.migrate,
    startWithoutBroker: valid.startWithoutBroker,
    resources: Object.fromEntries(
      Object.entries(valid.resources).map(([key, code]) => [key, finder.find(code, ['resources', key])]),
    ),
    env: valid.env,
    destinations: destinations.aliases,
    applicationErrors: valid.applicationErrors,
    shutdownTimeoutMs: valid.shutdownTimeout,
    retentionMs: valid.retention,
    propagate: valid.propagate,
    history: valid.history,
    beans,
    disabledIds: [],
    warnings: [],
  };
}

/** These say what one message is or how it travels, and would be wrong on another. */
const OWN_HEADERS =
  /^(mdb-.*|content-.*|trace(parent|state)|destination|message-id|subscription|ack|redelivered|receipt|transaction|transformation|timestamp|expires|persistent|reply-to)$/i;

function checkPropagate(headers: string[], report: Report): void {
  for (const [index, header] of headers.entries()) {
    const at = ['propagate', index];
    if (/^(headers|body)\./.test(header))
      report.error(
        at,
        `propagate takes names of headers, and ${quote(header)} is a field`,
        'write the name alone, such as tenant',
      );
    else if (OWN_HEADERS.test(header))
      report.error(
        at,
        `the header ${quote(header)} is set anew for each message, so it cannot be propagated`,
        'remove it',
      );
  }
}

function checkAcrossBeans(beans: BeanModel[], report: Report): void {
  const sessionBeans = new Set(beans.filter(({ kind }) => kind !== 'message-driven').map(({ name }) => name));
  const ids = new Map<string, string>();
  const subscriptions = new Map<string, string>();
  for (const bean of beans) {
    const twin = ids.get(bean.id);
    if (twin) {
      const cause = `its id ${quote(bean.id)} is also that of ${twin}, so they would share stored state`;
      report.error(['beans', bean.name, 'id'], cause, 'give each bean its own id');
    }
    ids.set(bean.id, bean.name);

    for (const [reference, target] of Object.entries(bean.references)) {
      if (sessionBeans.has(target)) continue;
      const cause = `the reference ${reference} leads to ${quote(target)}, which is not a deployed session bean`;
      report.warn(['beans', bean.name, 'references', reference], cause, 'point it at one, or looking it up will fail');
    }

    if (bean.kind !== 'message-driven' || !bean.subscription.durable) continue;
    if (!bean.destinations.some((destination) => destination.startsWith('/topic/'))) continue;
    // The Java clients of several subscriptions may have given them one name.
    const { name = bean.id, clientId } = bean.subscription;
    const key = clientId === undefined ? name : `\0${clientId}`;
    const rival = subscriptions.get(key);
    if (rival && clientId !== undefined) {
      const cause = `${rival} has the same client id, which the broker allows only one connection`;
      report.error(
        ['beans', bean.name, 'subscription', 'clientId'],
        cause,
        'take the subscriptions over one at a time',
      );
    } else if (rival) {
      const cause = `${rival} has the same durable subscription, so each would miss messages`;
      report.error(['beans', bean.name, 'subscription', 'name'], cause, 'give each bean its own subscription.name');
    }
    subscriptions.set(key, bean.name);
  }
}
