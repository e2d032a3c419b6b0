import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { Changed, DeadRow } from '../../contract';
import { read, urlOf } from '../shared/api';
import { Dialog } from '../shared/dialog';
import { counted } from '../shared/format';
import { usePoll } from '../shared/poll';
import { Content, Time } from '../shared/widgets';
import { Correction } from './correction';

interface LetterProps {
  module: string;
  letter: DeadRow;
  onReplayed(key: string, replay: Changed): void;
  onClose(): void;
}

export function Letter({ module, letter, onReplayed, onClose }: LetterProps): VNode {
  const [correcting, correct] = useState(false);
  const { key, bean, messageId, diedAt, deliveryCount } = letter;
  const { value: detail, error } = usePoll(() => read('dead-letter', { module, key }), [key]);
  const buttons = (
    <>
      <a href={urlOf('dead-letter/body', { module, key })} download>
        Download the body
      </a>
      <button autofocus>Close</button>
    </>
  );
  return (
    <Dialog title={`Dead letter ${messageId ?? key}`} wide onClose={onClose} buttons={buttons}>
      <div id="letter">
        <p class="muted">
          {bean} · died on <Time at={diedAt} /> after {counted(deliveryCount, 'attempt')} · key {key}
        </p>
        <p class="note reason" data-tone="bad">
          {error ?? detail?.reason}
        </p>
        {detail?.cut && (
          <p class="note" data-tone="warn">
            Only the start of the body is shown. Download it to read the rest.
          </p>
        )}
        {detail && !correcting && <button onClick={() => correct(true)}>Correct and replay…</button>}
        {detail && correcting && (
          <Correction module={module} letter={key} detail={detail} onReplayed={(replay) => onReplayed(key, replay)} />
        )}
        {detail && <Content {...detail} />}
      </div>
    </Dialog>
  );
}
