import type { VNode } from 'preact';
import type { ModuleStatus } from '../contract';
import { Activity } from './activity/activity';
import { Containers } from './containers';
import { DeadLetters } from './dead-letters/dead-letters';
import { Header, Modules, Problems } from './header';
import { History } from './history';
import { Scheduled } from './scheduled';
import { Actions } from './shared/actions';
import { read } from './shared/api';
import { usePoll } from './shared/poll';
import { useRoute, type Route } from './shared/route';
import { WaitingView } from './waiting/waiting';

/** The server gives its database a second at most, so a longer silence is the process's own. */
const PATIENCE_MS = 2500;

function View({
  route: { view, params },
  module,
  now,
}: {
  route: Route;
  module: ModuleStatus;
  now: number;
}): VNode | null {
  if (view === 'containers') return <Containers module={module} />;
  if (view === 'dead') return <DeadLetters module={module} params={params} />;
  if (view === 'waiting') return <WaitingView module={module} params={params} now={now} />;
  if (view === 'scheduled') return <Scheduled module={module} params={params} now={now} />;
  return view === 'history' ? <History key={params.q} id={params.q ?? ''} /> : null;
}

export function App(): VNode {
  const route = useRoute();
  const { value: status, error, at, reload } = usePoll(() => read('status', {}, PATIENCE_MS), [], { restMs: 1000 });
  const module = status?.modules.find(({ name }) => name === route.params.module) ?? status?.modules[0];
  const stale = error !== undefined;

  return (
    <Actions stale={stale} run={status?.run} onChange={reload}>
      <Header route={route} status={status} stale={stale} module={module} />
      <Problems status={status} outage={error} answeredAt={at} />
      {module && <Modules view={route.view} modules={status!.modules} shown={module.name} />}
      {status && (
        // Another process numbers its deliveries afresh, so nothing is kept from the last.
        <main key={status.run} class={stale ? 'stale' : undefined}>
          <Activity status={status} hidden={route.view !== 'activity'} />
          {module && <View key={module.name} route={route} module={module} now={status.now} />}
        </main>
      )}
    </Actions>
  );
}
