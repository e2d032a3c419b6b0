import type { VNode } from 'preact';
import type { BeanStatus, ContainerRow, ModuleStatus } from '../contract';
import { duration } from './shared/format';
import { depths, lag, peak, Plot, rate } from './shared/pace';
import { PauseButton } from './shared/pause';
import { Badge, Panel, Table, Time, toneOf } from './shared/widgets';

function Lag({ bean }: { bean: BeanStatus }): VNode | null {
  const { pace, destinations, state } = bean;
  if (!pace || destinations.length === 0) return null;
  return (
    <>
      <Plot pace={pace} of="lags" />
      {state !== 'running' && <Badge tone={toneOf(state)}>{state ?? 'disabled'} here</Badge>}{' '}
      {pace.behindSince === undefined ? (
        lag(bean, pace)
      ) : (
        <>
          <Badge tone="warn">{lag(bean, pace)}</Badge> <small>since</small> <Time at={pace.behindSince} />
        </>
      )}
    </>
  );
}

function Queue({ bean }: { bean: BeanStatus }): VNode | null {
  if (bean.destinations.length === 0) return null;
  return depths(bean).length > 0 ? <>{depths(bean).join(', ')}</> : <span class="muted">The broker does not tell</span>;
}

function Unusual({ container: { beans } }: { container: ContainerRow }): VNode {
  const unusual = beans.filter(({ state }) => state !== 'running');
  if (unusual.length === 0) return <>{beans.length > 0 && 'all running'}</>;
  return <>{unusual.map(({ name, state }) => `${name}: ${state}`).join(', ')}</>;
}

export function Containers({ module }: { module: ModuleStatus }): VNode {
  const error = module.database ? undefined : 'The database is down, so this is how things last stood';
  const spanMs = module.beans.find(({ pace }) => pace)?.pace!.spanMs;
  const span = spanMs && <small>In all containers. The plots cover the last {duration(spanMs)}.</small>;
  return (
    <div class="sheet scroll">
      <Panel id="pace" title="Rate and lag" tools={span} error={error}>
        <Table
          rows={module.beans}
          keyOf={({ name }) => name}
          none="No bean here takes messages or has timers."
          columns={[
            { title: 'Bean', cell: ({ name }) => <b>{name}</b> },
            {
              title: 'Rate',
              cell: ({ pace }) =>
                pace && (
                  <>
                    <Plot pace={pace} of="rates" />
                    {rate(pace.perSecond)} <small>at most {rate(peak(pace.rates))}</small>
                  </>
                ),
            },
            { title: 'Lag', cell: (bean) => <Lag bean={bean} /> },
            { title: 'On the broker', kind: 'text', cell: (bean) => <Queue bean={bean} /> },
            { title: '', kind: 'buttons', cell: (bean) => <PauseButton module={module} bean={bean} /> },
          ]}
        />
      </Panel>
      <Panel id="containers" title="Containers" error={error}>
        <Table
          rows={module.containers}
          unsure={!module.database}
          keyOf={({ id }) => id}
          none="No container has been heard yet."
          columns={[
            { title: 'Host', cell: ({ host, id }) => <span title={id}>{host}</span> },
            { title: 'Process', cell: ({ pid, own }) => `${pid}${own ? ' (this one)' : ''}` },
            { title: 'State', cell: ({ state }) => <Badge tone={toneOf(state)}>{state}</Badge> },
            { title: 'Started', cell: ({ startedAt }) => <Time at={startedAt} /> },
            { title: 'Heard', cell: ({ heardAt }) => <Time at={heardAt} /> },
            { title: 'Beans', kind: 'text', cell: (container) => <Unusual container={container} /> },
          ]}
        />
      </Panel>
    </div>
  );
}
