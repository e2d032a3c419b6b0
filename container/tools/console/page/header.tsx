import type { VNode } from 'preact';
import type { ModuleStatus, Status } from '../contract';
import { dateTime, duration, number, sum } from './shared/format';
import { linkTo, type Route } from './shared/route';
import { Badge, toneOf } from './shared/widgets';

/** Older than this, the counts from the database are called out of date. */
const OLD_MS = 10_000;

function Health({ module, stale }: { module: ModuleStatus; stale: boolean }): VNode {
  const link = (what: string, up: boolean): VNode => (
    <span class="link" data-tone={up ? 'good' : 'bad'}>
      {up ? what : `no ${what}`}
    </span>
  );
  return (
    <span class="health">
      <b>{module.name}</b>
      <Badge tone={stale ? 'neutral' : toneOf(module.status)}>{stale ? 'unknown' : module.status}</Badge>
      {!stale && link('broker', module.broker)}
      {!stale && link('database', module.database)}
    </span>
  );
}

interface HeaderProps {
  route: Route;
  status: Status | undefined;
  stale: boolean;
  module: string | undefined;
}

export function Header({ route, status, stale, module }: HeaderProps): VNode {
  const modules = status?.modules ?? [];
  const beans = modules.flatMap((each) => each.beans);
  const dead = sum(modules, ({ deadLetters }) => deadLetters);
  const waiting = sum(beans, (bean) => (bean.waiting ?? 0) + (bean.buffered ?? 0));
  const gaps = sum(beans, (bean) => bean.gaps);
  const unsent = sum(modules, ({ outbox }) => sum(outbox, ({ count }) => count));
  const current = (view: Route['view']): 'page' | undefined => (route.view === view ? 'page' : undefined);
  return (
    <header>
      <h1>
        <img src="icon.svg" alt="" width="20" height="20" /> mdb console
      </h1>
      <nav aria-label="Views">
        <a href={linkTo('activity')} aria-current={current('activity')}>
          Activity
        </a>
        <a href={linkTo('dead')} aria-current={current('dead')}>
          Dead letters {dead > 0 && <Badge tone="bad">{number(dead)}</Badge>}
        </a>
        <a href={linkTo('waiting')} aria-current={current('waiting')}>
          Waiting {waiting > 0 && <Badge tone="later">{number(waiting)}</Badge>}
          {gaps > 0 && <Badge tone="warn">{gaps === 1 ? '1 gap' : `${number(gaps)} gaps`}</Badge>}
          {unsent > 0 && <Badge tone="neutral">{number(unsent)} unsent</Badge>}
        </a>
        <a href={linkTo('scheduled')} aria-current={current('scheduled')}>
          Scheduled
        </a>
      </nav>
      {modules.length > 1 && route.view !== 'activity' && route.view !== 'history' && (
        <select
          aria-label="Module shown"
          value={module}
          onChange={(event) => (location.hash = linkTo(route.view, '', event.currentTarget.value))}
        >
          {modules.map(({ name }) => (
            <option key={name}>{name}</option>
          ))}
        </select>
      )}
      <form
        role="search"
        onSubmit={(event) => {
          event.preventDefault();
          location.hash = linkTo('history', (new FormData(event.currentTarget).get('id') as string).trim());
        }}
      >
        <input
          type="search"
          name="id"
          aria-label="Search by message id or conversation"
          placeholder="Message id or conversation"
          required
        />
        <button>Search</button>
      </form>
      <div id="modules">
        {modules.map((each) => (
          <Health key={each.name} module={each} stale={stale} />
        ))}
        {modules.length === 0 && <Badge tone="neutral">{stale ? 'unknown' : 'starting'}</Badge>}
      </div>
    </header>
  );
}

function problemsOf({ name, problems, storedAgeMs = 0 }: ModuleStatus): string[] {
  const old = storedAgeMs > OLD_MS ? [`The counts are stale: they were read ${duration(storedAgeMs)} ago.`] : [];
  return [...problems, ...old].map((problem) => `${name}: ${problem}`);
}

export function Problems(props: { status?: Status; outage?: string; answeredAt?: number }): VNode {
  const { status, outage, answeredAt } = props;
  const since = answeredAt ? ` This page is stale: it shows how things stood on ${dateTime(answeredAt)}.` : '';
  const lines = outage ? [`The container does not answer (${outage}).${since}`] : status?.modules.flatMap(problemsOf);
  return (
    <div id="problems" role="alert">
      {lines?.map((line, index) => (
        <p key={index}>{line}</p>
      ))}
    </div>
  );
}
