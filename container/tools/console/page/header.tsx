import type { VNode } from 'preact';
import type { ModuleStatus, Status, Tone } from '../contract';
import { ActionButton } from './shared/actions';
import { post } from './shared/api';
import { counted, dateTime, duration, number, sum, upTo } from './shared/format';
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

/** The views that show one module at a time: each one's name, and its badges for some modules. */
const TABS: Partial<Record<Route['view'], [name: string, badges: (modules: ModuleStatus[]) => [Tone, string][]]>> = {
  containers: [
    'Containers',
    (modules) => {
      const containers = modules.flatMap((module) => module.containers);
      const running = containers.filter(({ state }) => state === 'running').length;
      const lagMs = Math.max(
        0,
        ...modules.flatMap(({ beans }) => beans.map(({ pace }) => (pace?.behindSince ? pace.lagMs! : 0))),
      );
      return [
        ...badge(containers.length > modules.length ? running : 0, 'neutral', `${running} running`),
        ...badge(lagMs, 'warn', `${duration(lagMs)} behind`),
      ];
    },
  ],
  dead: [
    'Dead letters',
    (modules) =>
      badge(
        sum(modules, ({ deadLetters }) => deadLetters),
        'bad',
      ),
  ],
  waiting: [
    'Waiting',
    (modules) => {
      const gaps = sum(modules, (module) => module.gaps);
      const more = modules.some(({ moreGaps }) => moreGaps);
      const unsent = sum(modules, ({ outbox }) => sum(outbox, ({ count }) => count));
      return [
        ...badge(
          sum(modules, ({ beans }) => sum(beans, ({ waiting }) => waiting)),
          'later',
        ),
        ...badge(gaps, 'warn', more ? `${number(gaps)}+ gaps` : counted(gaps, 'gap')),
        ...badge(unsent, 'neutral', `${upTo(unsent)} unsent`),
      ];
    },
  ],
  scheduled: ['Scheduled', () => []],
};

function badge(count: number, tone: Tone, text = upTo(count)): [Tone, string][] {
  return count > 0 ? [[tone, text]] : [];
}

function badgesOf(view: Route['view'], modules: ModuleStatus[]): VNode[] {
  return TABS[view]![1](modules).map(([tone, text]) => <Badge tone={tone}>{text}</Badge>);
}

/** Says which module has how much of what the header counts for all. */
export function Modules({
  view,
  modules,
  shown,
}: {
  view: Route['view'];
  modules: ModuleStatus[];
  shown: string;
}): VNode | null {
  if (modules.length < 2 || !TABS[view]) return null;
  return (
    <nav id="module-tabs" aria-label="Modules">
      {modules.map((module) => (
        <a href={linkTo(view, { module: module.name })} aria-current={module.name === shown ? 'page' : undefined}>
          {module.name} {badgesOf(view, [module])}
        </a>
      ))}
    </nav>
  );
}

interface HeaderProps {
  route: Route;
  status: Status | undefined;
  stale: boolean;
  module: ModuleStatus | undefined;
}

export function Header({ route, status, stale, module }: HeaderProps): VNode {
  const modules = status?.modules ?? [];
  const current = (view: Route['view']): 'page' | undefined => (route.view === view ? 'page' : undefined);
  // A badge must not lead to an empty list.
  const targetOf = (view: Route['view']): string | undefined =>
    modules.length > 1
      ? ([module!, ...modules].find((each) => badgesOf(view, [each]).length > 0) ?? module!).name
      : undefined;
  return (
    <header>
      {route.view === 'activity' && (
        <button class="skip" onClick={() => document.querySelector<HTMLElement>('#send input')!.focus()}>
          Skip to the send form
        </button>
      )}
      <h1>
        <img src="icon.svg" alt="" width="20" height="20" /> mdb console
      </h1>
      <nav aria-label="Views">
        <a href={linkTo('activity')} aria-current={current('activity')}>
          Activity
        </a>
        {(Object.keys(TABS) as Route['view'][]).map((view) => (
          <a href={linkTo(view, { module: targetOf(view) })} aria-current={current(view)}>
            {TABS[view]![0]} {badgesOf(view, modules)}
          </a>
        ))}
      </nav>
      <form
        role="search"
        onSubmit={(event) => {
          event.preventDefault();
          location.hash = linkTo('history', { q: (new FormData(event.currentTarget).get('id') as string).trim() });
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

function Loss({ module: { name, loss } }: { module: ModuleStatus }): VNode {
  const question = {
    title: 'Acknowledge the lost commits?',
    text: `This restores nothing. It tells every container of ${name} that you have dealt with the loss.`,
    verb: 'Acknowledge',
  };
  return (
    <p>
      {name}: {loss}.{' '}
      <ActionButton question={question} action={async () => void (await post('acknowledge-loss', { module: name }))}>
        Acknowledge
      </ActionButton>
    </p>
  );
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
      {status?.modules.map((module) => module.loss && <Loss key={module.name} module={module} />)}
    </div>
  );
}
