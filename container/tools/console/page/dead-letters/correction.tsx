import type { VNode } from 'preact';
import { useRef, useState } from 'preact/hooks';
import type { Changed, DeadDetail } from '../../contract';
import { ActionButton } from '../shared/actions';
import { post } from '../shared/api';
import { messageOf, parseHeaders } from '../shared/format';

interface CorrectionProps {
  module: string;
  /** Its key. */
  letter: string;
  detail: DeadDetail;
  onReplayed(replay: Changed): void;
}

export function Correction({ module, letter: key, detail, onReplayed }: CorrectionProps): VNode {
  const headers = useRef<HTMLTextAreaElement>(null);
  /** A field changes the line endings of its text, so a body that was not edited is not sent. */
  const [body, setBody] = useState<string>();
  const [error, setError] = useState<string>();
  const replay = async (): Promise<void> => {
    try {
      const given = Object.entries(parseHeaders(headers.current!.value)).map(
        ([name, value]) => [name, value || null] as const,
      );
      onReplayed(await post('replay', { module, key, body, headers: Object.fromEntries(given) }));
    } catch (failure) {
      setError(messageOf(failure));
    }
  };
  return (
    <form id="correction">
      {detail.encoding === 'utf8' && !detail.cut ? (
        <textarea
          rows={8}
          aria-label="Corrected body"
          defaultValue={detail.body}
          onInput={(event) => setBody(event.currentTarget.value)}
        />
      ) : (
        <p class="muted">This body cannot be edited here. Download it, and use mdb dead replay {key} --file PATH.</p>
      )}
      <textarea
        ref={headers}
        rows={2}
        aria-label="Headers to change"
        placeholder="Headers to change: NAME=VALUE lines. NAME= removes one"
      />
      <ActionButton class="primary" submits action={replay}>
        Replay with these changes
      </ActionButton>
      <output data-tone="bad">{error}</output>
    </form>
  );
}
