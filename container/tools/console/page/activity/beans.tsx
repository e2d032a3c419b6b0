import type { VNode } from 'preact';
import type { BeanStatus, ModuleStatus } from '../../contract';
import { counted, number, upTo } from '../shared/format';
import { depths, lag, Plot, rate } from '../shared/pace';
import { containersWith, PauseButton } from '../shared/pause';
import { Badge, Panel, toneOf } from '../shared/widgets';

function Bean({ module, bean }: { module: ModuleStatus; bean: BeanStatus }): VNode {
  const { name, destinations, methods, transactions, state = 'disabled', outcomes, pace, waiting = 0 } = bean;
  const probing = containersWith(module, name, 'probing');
  const sources = [...destinations.map(({ name }) => name), ...methods.map((method) => `${method}()`)].join(', ');
  return (
    <article class="bean">
      <div class="headline">
        <b title={`${module.name}/${name}`}>{name}</b>
        <span class="controls">
          {state !== 'running' && <Badge tone={toneOf(state)}>{state}</Badge>}
          {state === 'running' && probing > 0 && <Badge tone="warn">probing in {counted(probing, 'other')}</Badge>}
          <PauseButton module={module} bean={bean} />
        </span>
      </div>
      <p class="muted">
        {sources} · {transactions}
      </p>
      {pace && (
        <p class="pace" title="In all containers together">
          <Plot pace={pace} of="rates" />
          <span>{rate(pace.perSecond)}</span>
          {destinations.length > 0 && (
            <>
              <Plot pace={pace} of="lags" />
              <span data-tone={pace.behindSince && 'warn'}>{lag(bean, pace)}</span>
            </>
          )}
        </p>
      )}
      <p class="counts">
        {depths(bean).map((depth) => !depth.startsWith('0 ') && <span data-tone="later">{depth}</span>)}
        {waiting > 0 && <span data-tone="later">{upTo(waiting)} waiting</span>}
        {Object.entries({ ...outcomes, 'in flight': bean.inFlight }).map(
          ([kind, count = 0]) =>
            count > 0 && (
              <span key={kind} data-tone={toneOf(kind)} title="In this process, since it started">
                {number(count)} {kind}
                {module.containers.length > 1 && ' here'}
              </span>
            ),
        )}
      </p>
    </article>
  );
}

export function Beans({ modules }: { modules: ModuleStatus[] }): VNode {
  const cards = modules.flatMap((module) =>
    module.beans.map((bean) => <Bean key={`${module.name}/${bean.name}`} module={module} bean={bean} />),
  );
  return (
    <Panel id="beans" title="Beans">
      <div class="scroll">
        {cards.length > 0 ? cards : <p class="empty">No bean here takes messages or has timers.</p>}
      </div>
    </Panel>
  );
}
