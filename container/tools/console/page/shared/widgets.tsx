import type { ComponentChildren, VNode } from 'preact';
import { useEffect, useId, useRef } from 'preact/hooks';
import type { Excerpt, Tone } from '../../contract';
import { COUNTED, PAGE_SIZE } from './api';
import { counted, dateTime, number } from './format';
import { linkTo } from './route';

const TONES: Partial<Record<Tone, string[]>> = {
  good: ['committed', 'acknowledged', 'up', 'running'],
  warn: [
    'rolled-back',
    'degraded',
    'outdated',
    'silent',
    'paused',
    'probing',
    'isolating',
    'reconnecting',
    'waiting-for-database',
  ],
  bad: ['dead-lettered', 'down', 'failing', 'failed', 'gone', 'discarded'],
  later: ['deferred', 'parked', 'waiting', 'scheduled'],
};

/** The colour of an outcome or a state. */
export function toneOf(word: string | undefined): Tone {
  return (Object.keys(TONES) as Tone[]).find((tone) => TONES[tone]!.includes(word ?? '')) ?? 'neutral';
}

export function Badge({ tone, children }: { tone: Tone; children: ComponentChildren }): VNode {
  return (
    <span class="badge" data-tone={tone}>
      {children}
    </span>
  );
}

export function Time({ at }: { at: number }): VNode {
  const exact = new Date(at).toISOString();
  return (
    <time dateTime={exact} title={exact}>
      {dateTime(at)}
    </time>
  );
}

/** Leads to the message's history. */
export function MessageLink({ id }: { id: string | null | undefined }): VNode {
  if (!id) return <span class="muted">no id</span>;
  return (
    <a class="id" href={linkTo('history', { q: id })} title="Show its history">
      {id}
    </a>
  );
}

interface PanelProps {
  id: string;
  title: string;
  tools?: ComponentChildren;
  /** Why what it shows may be out of date. */
  error?: string;
  children: ComponentChildren;
}

export function Panel({ id, title, tools, error, children }: PanelProps): VNode {
  const heading = useId();
  return (
    <section id={id} aria-labelledby={heading} tabIndex={-1}>
      <div class="heading">
        <h2 id={heading}>{title}</h2>
        {tools}
      </div>
      {error && (
        <p class="note" data-tone="bad">
          This could not be read: {error}
        </p>
      )}
      {children}
    </section>
  );
}

export interface Column<Row> {
  title: string;
  /** Shown in place of the title. */
  head?: ComponentChildren;
  kind?: 'text' | 'select' | 'buttons';
  cell(row: Row): ComponentChildren;
}

interface TableProps<Row> {
  /** Undefined until they have been read. */
  rows: Row[] | undefined;
  /** The last try to read them failed, so that there are none is not known. */
  unsure?: boolean;
  columns: Column<Row>[];
  keyOf?(row: Row): string;
  /** Shown if there are no rows. */
  none: string;
}

/** On a narrow screen each row becomes a card, whose lines are labelled by `data-title`. */
export function Table<Row>({ rows, unsure, columns, keyOf, none }: TableProps<Row>): VNode {
  if (!rows?.length && (!rows || unsure)) return <p class="empty">{unsure ? 'Not known.' : 'Reading…'}</p>;
  if (rows.length === 0) return <p class="empty">{none}</p>;
  return (
    <table>
      <thead>
        <tr>
          {columns.map(({ title, head, kind }) => (
            <th class={kind}>{head ?? title}</th>
          ))}
        </tr>
      </thead>
      <tbody>
        {rows.map((row, index) => (
          <tr key={keyOf?.(row) ?? index}>
            {columns.map(({ title, kind, cell }) => (
              <td class={kind} data-title={title}>
                {cell(row)}
              </td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  );
}

interface PagerProps {
  offset: number;
  /** With `more`, only those up to the end of this page. */
  total: number;
  more?: boolean;
  onMove(to: number): void;
}

export function Pager({ offset, total, more, onMove }: PagerProps): VNode {
  const step = (label: string, to: number): VNode => {
    const possible = to >= 0 && (to < total || (more && to <= COUNTED));
    return (
      <button aria-disabled={!possible} onClick={() => possible && onMove(to)}>
        {label}
      </button>
    );
  };
  return (
    <span class="pager" hidden={total <= PAGE_SIZE && !more}>
      {number(offset + 1)}–{number(Math.min(offset + PAGE_SIZE, total))} {more ? 'and more' : `of ${number(total)}`}
      {step('Previous', offset - PAGE_SIZE)}
      {step('Next', offset + PAGE_SIZE)}
    </span>
  );
}

/** A search may read everything that is stored, so it waits for a pause in the typing. */
const TYPING_MS = 250;

interface SearchProps {
  label: string;
  hint: string;
  value: string | undefined;
  onSearch(text: string): void;
}

export function Search({ label, hint, value = '', onSearch }: SearchProps): VNode {
  const input = useRef<HTMLInputElement>(null);
  const typing = useRef<number | undefined>(undefined);
  useEffect(() => {
    if (typing.current === undefined && input.current!.value.trim() !== value) input.current!.value = value;
  }, [value]);
  useEffect(() => () => clearTimeout(typing.current), []);
  const type = (): void => {
    clearTimeout(typing.current);
    typing.current = setTimeout(() => {
      typing.current = undefined;
      onSearch(input.current!.value.trim());
    }, TYPING_MS);
  };
  return <input ref={input} type="search" aria-label={label} placeholder={hint} onInput={type} />;
}

/** The offset of the last page, if the list has shrunk to end before `offset`. */
export function within(offset: number, total: number): number {
  return Math.min(offset, Math.max(Math.ceil(total / PAGE_SIZE) - 1, 0) * PAGE_SIZE);
}

export function Content(props: Excerpt & { reason: string | undefined; error: string | null | undefined }): VNode {
  const { reason, error, headers, body, encoding, size } = props;
  return (
    <>
      <h3>
        Body, {counted(size, 'byte')}
        {encoding === 'hex' && ', in hex'}
      </h3>
      <pre class="body">{body}</pre>
      <h3>Headers</h3>
      <pre>{headers.map(([name, value]) => `${name}: ${value}`).join('\n')}</pre>
      {error && error !== reason && (
        <details>
          <summary>The error's stack</summary>
          <pre>{error}</pre>
        </details>
      )}
    </>
  );
}
