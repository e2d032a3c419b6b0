import type { VNode } from 'preact';
import type { Status } from '../contract';
import { Activity } from './activity/activity';
import { DeadLetters } from './dead-letters/dead-letters';
import { Header, Problems } from './header';
import { History } from './history';
import { Scheduled } from './scheduled';
import { Actions } from './shared/actions';
import { read } from './shared/api';
import { usePoll } from './shared/poll';
import { useRoute, type Route } from './shared/route';
import { WaitingView } from './waiting/waiting';

/** The server gives its database a second at most, so a longer silence is the process's own. */
const PATIENCE_MS = 2500;

function View({ route: { view, query }, status, name }: { route: Route; status: Status; name?: string }): VNode | null {
  const module = status.modules.find((candidate) => candidate.name === name);
  if (!module) return null;
  if (view === 'dead') return <DeadLetters key={`${name} ${query}`} module={module} search={query} />;
  if (view === 'waiting') return <WaitingView key={name} module={module} now={status.now} />;
  if (view === 'scheduled') return <Scheduled key={name} module={module.name} now={status.now} />;
  return view === 'history' ? <History key={query} id={query} /> : null;
}

export function App(): VNode {
  const route = useRoute();
  const { value: status, error, at, reload } = usePoll(() => read('status', {}, PATIENCE_MS), [], { restMs: 1000 });
  const module = (status?.modules.find(({ name }) => name === route.module) ?? status?.modules[0])?.name;
  const stale = error !== undefined;
  const connected = status?.modules.map(({ broker, database }) => [broker, database]);

  return (
    <Actions stale={stale} conditions={`${status?.run} ${stale} ${connected}`} onChange={reload}>
      <Header route={route} status={status} stale={stale} module={module} />
      <Problems status={status} outage={error} answeredAt={at} />
      {status && (
        // Another process numbers its deliveries afresh, so nothing is kept from the last.
        <main key={status.run} class={stale ? 'stale' : undefined}>
          <Activity status={status} hidden={route.view !== 'activity'} />
          <View route={route} status={status} name={module} />
        </main>
      )}
    </Actions>
  );
}
