import type { VNode } from 'preact';
import { useRef, useState } from 'preact/hooks';
import type { ModuleStatus, Sent, Tone } from '../../contract';
import { ActionButton } from '../shared/actions';
import { post } from '../shared/api';
import { messageOf, parseHeaders } from '../shared/format';
import { Panel } from '../shared/widgets';

interface SendFormProps {
  modules: ModuleStatus[];
  onSent(sent: Sent): void;
}

export function SendForm({ modules, onSent }: SendFormProps): VNode {
  const form = useRef<HTMLFormElement>(null);
  const [open, setOpen] = useState(true);
  const [chosen, choose] = useState<string>();
  const [typed, setTyped] = useState<string>();
  const [result, setResult] = useState<{ text: string; tone: Tone }>();
  const module = modules.find(({ name }) => name === chosen) ?? modules[0];
  const known = [...new Set(module?.beans.flatMap((bean) => bean.destinations.map(({ name }) => name)))];
  const destination = typed ?? known[0] ?? '';

  const send = async (): Promise<void> => {
    const field = (name: string): string => new FormData(form.current!).get(name) as string;
    try {
      const message = {
        body: field('body'),
        headers: parseHeaders(field('headers')),
        id: field('id').trim() || undefined,
      };
      const sent = await post('send', { module: module!.name, destination, ...message });
      const { id, hint } = sent;
      setResult(hint ? { text: `Sent as ${id}. ${hint}`, tone: 'warn' } : { text: `Sent as ${id}`, tone: 'good' });
      onSent(sent);
    } catch (error) {
      setResult({ text: messageOf(error), tone: 'bad' });
    }
  };
  const toggle = (
    <button aria-expanded={open} onClick={() => setOpen(!open)}>
      {open ? 'Hide' : 'Show'}
    </button>
  );
  return (
    <Panel id="send" title="Send a message" tools={toggle}>
      <form ref={form} hidden={!open}>
        {modules.length > 1 && (
          <select class="whole" aria-label="Module" onChange={(event) => choose(event.currentTarget.value)}>
            {modules.map(({ name }) => (
              <option key={name}>{name}</option>
            ))}
          </select>
        )}
        <input
          class="whole"
          aria-label="Destination"
          list="destinations"
          placeholder="/queue/orders"
          value={destination}
          onInput={(event) => setTyped(event.currentTarget.value)}
        />
        <datalist id="destinations">
          {known.map((each) => (
            <option key={each} value={each} />
          ))}
        </datalist>
        <textarea class="whole" name="body" rows={2} aria-label="Body" placeholder="Body, as JSON or text" />
        <textarea class="whole" name="headers" rows={1} aria-label="Headers" placeholder="Headers: NAME=VALUE lines" />
        <input name="id" aria-label="Id, to try a duplicate" placeholder="Id (optional)" />
        <ActionButton class="primary" submits action={send} disabled={!module}>
          Send
        </ActionButton>
        <output id="sent" class="whole" data-tone={result?.tone}>
          {result?.text}
        </output>
      </form>
    </Panel>
  );
}
