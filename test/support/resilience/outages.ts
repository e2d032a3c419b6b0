import { systemClock } from '../../../container/util/clock';
import { statementName } from '../../../container/store/postgres/statement-names';
import { prepare } from '../../../container/app/blueprint';
import { Container } from '../../../container/app/container';
import { applicationOf } from '../../../container/app/facade';
import { onMysql, stage } from '../stage';
import { TcpProxy } from '../tcp-proxy';

export async function proxyTo(url: string) {
  const proxy = await TcpProxy.start(url);
  stage.defer(() => proxy.close());
  return proxy;
}

/** Deploys with upkeep ten times as fast, so that a silence is noticed in 1.5 s. */
export async function deployImpatiently(descriptor) {
  const clock = { ...systemClock, upkeep: (ms, act) => systemClock.upkeep(ms / 10, act) };
  const blueprint = await prepare({ ...descriptor, broker: { url: descriptor.broker, heartbeat: 0 } }, {});
  const container = await Container.start(blueprint, { clock, logger: stage.logger });
  stage.defer(() => container.stop());
  return applicationOf(() => container);
}

/** Cuts the connection at the first COMMIT that carries `marker`, just after or just before the server gets it. */
export function cutAtCommit(proxy: TcpProxy, marker: string, arrives: boolean) {
  proxy.onClientData = (chunk) => {
    if (!chunk.includes(onMysql ? ';commit' : statementName('mdb', 'commit')) || !chunk.includes(marker)) return;
    proxy.onClientData = undefined;
    if (arrives) process.nextTick(() => proxy.cut());
    else proxy.cut();
  };
}
