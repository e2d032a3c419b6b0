import type { VNode } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import type { Box, Chart, ChartState, DeliveryRecord, Tone } from '../../contract';
import { step } from '../shared/attention';
import { Badge, Panel, toneOf } from '../shared/widgets';

/** The chart scrolls rather than shrink below this, at which its text is 11 px. */
const LEAST_SCALE = 11 / 12;
const MAX_SCALE = 1.4;

/** `keepingCopy` ends in `acknowledged`, as a success does, but only a failure leads there. */
function toneOfState({ name, outcome }: ChartState): Tone {
  return name === 'keepingCopy' ? 'bad' : toneOf(outcome);
}

function Rectangle({ x, y, width, height, rx }: Box & { rx: number }): VNode {
  return <rect x={x - width / 2} y={y - height / 2} width={width} height={height} rx={rx} />;
}

function Help({ chart, pointed }: { chart: Chart; pointed: string | undefined }): VNode {
  const state = chart.states.find(({ name }) => name === pointed);
  if (!state) {
    return (
      <p class="muted">
        Point at a state to see what it does and everywhere that it can lead. A solid arrow is taken when a state's work
        is done, and a dashed one on another event.
      </p>
    );
  }
  return (
    <>
      <p>
        <b>{state.name}</b> {state.description}{' '}
        {state.outcome && <Badge tone={toneOfState(state)}>{state.outcome}</Badge>}
      </p>
      <p class="ways">
        {chart.transitions
          .filter(({ from }) => from === pointed)
          .map(({ event, guard, to }) => (
            <span>{`${event === 'DONE' && guard ? '' : event}${guard ? ` [${guard}]` : ''} → ${to}`}</span>
          ))}
      </p>
    </>
  );
}

interface DrawingProps {
  chart: Chart;
  record: DeliveryRecord | undefined;
  pointed: string | undefined;
  onPoint(state: string | undefined): void;
}

function Drawing({ chart, record, pointed, onPoint }: DrawingProps): VNode {
  const path = record?.steps.map(({ state }) => state) ?? [];
  const arrows = chart.arrows
    .map((arrow) => {
      const taken = path.some((state, index) => state === arrow.from && path[index + 1] === arrow.to);
      return { ...arrow, emphasis: arrow.from === pointed ? 'pointed' : taken ? 'taken' : '' };
    })
    .filter(({ routed, emphasis }) => routed || emphasis)
    // Arrows cross, so those that matter are drawn last.
    .sort((a, b) => Number(a.emphasis !== '') - Number(b.emphasis !== ''));
  const [, , width = 0, height = 0] = chart.viewBox.split(' ').map(Number);
  const size = {
    minWidth: `${Math.ceil(width * LEAST_SCALE)}px`,
    minHeight: `${Math.ceil(height * LEAST_SCALE)}px`,
    maxWidth: `${width * MAX_SCALE}px`,
  };
  return (
    <svg id="chart" role="group" aria-label="The delivery statechart" viewBox={chart.viewBox} style={size}>
      <defs>
        {['head', 'head-faint', 'head-taken', 'head-pointed'].map((id) => (
          <marker
            id={id}
            refX={6}
            refY={3.5}
            markerWidth={7}
            markerHeight={7}
            markerUnits="userSpaceOnUse"
            orient="auto"
          >
            <path d="M0,0.5 L7,3.5 L0,6.5 z" />
          </marker>
        ))}
      </defs>
      <g id="arrows">
        {arrows.map(({ from, to, path: line, emphasis, exceptional }) => (
          <path class={`${emphasis} ${exceptional ? 'exceptional' : ''}`} d={line} data-arrow={`${from} ${to}`} />
        ))}
      </g>
      <g id="labels">
        {arrows.map(
          ({ label, labelBox, emphasis }) =>
            labelBox && (
              <g class={emphasis}>
                <Rectangle {...labelBox} rx={3} />
                <text x={labelBox.x} y={labelBox.y}>
                  {label}
                </text>
              </g>
            ),
        )}
      </g>
      <g id="states">
        {chart.states.map((state, index) => (
          <g
            key={state.name}
            class={path.includes(state.name) ? 'state taken' : 'state'}
            data-state={state.name}
            data-tone={state.outcome && (path.includes(state.name) ? record!.tone : toneOfState(state))}
            tabindex={index === 0 ? 0 : -1}
            onKeyDown={step}
            onMouseEnter={() => onPoint(state.name)}
            onMouseLeave={() => onPoint(undefined)}
            onFocus={() => onPoint(state.name)}
            onBlur={() => onPoint(undefined)}
          >
            <Rectangle {...state} rx={state.final ? state.height / 2 : 5} />
            <text x={state.x} y={state.y}>
              {state.name}
            </text>
          </g>
        ))}
      </g>
    </svg>
  );
}

interface MachineProps {
  chart: Chart | undefined;
  record: DeliveryRecord | undefined;
  guards: boolean;
  onGuards(shown: boolean): void;
}

export function Machine({ chart, record, guards, onGuards }: MachineProps): VNode {
  const [pointed, point] = useState<string>();
  const frame = useRef<HTMLDivElement>(null);
  // Where the chart is wider than the screen, the end of the path is the part to see.
  useEffect(() => {
    const outcome = frame.current!.querySelector('.state.taken[data-tone]')?.getBoundingClientRect();
    frame.current!.scrollLeft += outcome ? outcome.x + outcome.width / 2 - innerWidth / 2 : 0;
  }, [record?.number, chart]);
  const toggle = (
    <label>
      <input type="checkbox" checked={guards} onChange={(event) => onGuards(event.currentTarget.checked)} /> show guards
    </label>
  );
  return (
    <Panel id="machine" title="The delivery machine" tools={toggle}>
      <div ref={frame} class="scroll">
        {chart && <Drawing chart={chart} record={record} pointed={pointed} onPoint={point} />}
      </div>
      <div id="state-help">{chart && <Help chart={chart} pointed={pointed} />}</div>
    </Panel>
  );
}
