import type { VNode } from 'preact';
import type { BeanStatus, ModuleStatus } from '../../contract';
import { ActionButton } from '../shared/actions';
import { post } from '../shared/api';
import { number, sum } from '../shared/format';
import { Badge, Panel, toneOf } from '../shared/widgets';

const RATE_SECONDS = 10;

function Rate({ perSecond }: { perSecond: number[] }): VNode {
  const rate = sum(perSecond.slice(-RATE_SECONDS), (count) => count) / RATE_SECONDS;
  const most = Math.max(1, ...perSecond);
  const bars = perSecond.map((count, second) => `M${second + 0.5},20 v${-Math.max((count / most) * 20, 0.6)}`);
  return (
    <span class="rate">
      <svg viewBox="0 0 60 20" preserveAspectRatio="none">
        <title>Messages a second, over the last minute</title>
        <path d={bars.join(' ')} />
      </svg>
      {rate.toFixed(rate < 100 ? 1 : 0)}/s
    </span>
  );
}

function Bean({ module, bean }: { module: string; bean: BeanStatus }): VNode {
  const { name, destinations, methods, transactions, state = 'disabled', paused, outcomes, failures } = bean;
  const verb = paused ? 'Resume' : 'Pause';
  const counts = {
    ...outcomes,
    acknowledged: (outcomes.acknowledged ?? 0) - failures,
    failed: failures,
    'in flight': bean.inFlight,
    held: bean.buffered,
    waiting: bean.waiting,
  };
  const toggle = async (): Promise<string> => {
    await post(paused ? 'resume' : 'pause', { module, bean: name });
    return `${verb}d ${name} in every container of ${module}.`;
  };
  return (
    <article class="bean">
      <div class="headline">
        <b title={`${module}/${name}`}>{name}</b>
        <span class="controls">
          {state === 'running' ? <Rate perSecond={bean.perSecond} /> : <Badge tone={toneOf(state)}>{state}</Badge>}
          <ActionButton label={`${verb} ${name}`} action={toggle}>
            {verb}
          </ActionButton>
        </span>
      </div>
      <p class="muted">
        {[...destinations, ...methods.map((method) => `${method}()`)].join(', ')} · {transactions}
      </p>
      <p class="counts">
        {Object.entries(counts).map(
          ([kind, count = 0]) =>
            count > 0 && (
              <span key={kind} data-tone={toneOf(kind)}>
                {number(count)} {kind}
              </span>
            ),
        )}
      </p>
    </article>
  );
}

export function Beans({ modules }: { modules: ModuleStatus[] }): VNode {
  const cards = modules.flatMap(({ name, beans }) =>
    beans.map((bean) => <Bean key={`${name}/${bean.name}`} module={name} bean={bean} />),
  );
  return (
    <Panel id="beans" title="Beans">
      <div class="scroll">
        {cards.length > 0 ? cards : <p class="empty">No bean here takes messages or has timers.</p>}
      </div>
    </Panel>
  );
}
