import { createContext, type ComponentChildren, type VNode } from 'preact';
import { useContext, useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { Tone } from '../../contract';
import { Dialog } from './dialog';
import { messageOf } from './format';

/** After an action its button rests this long, since it may by then mean the opposite. */
const REST_MS = 500;

export interface Question {
  title: string;
  text: string;
  /** The label of the button that says yes. */
  verb: string;
  /** That of the button that says no, where "Cancel" would mislead. */
  refusal?: string;
  destructive?: boolean;
}

interface Services {
  stale: boolean;
  confirm(question: Question): Promise<boolean>;
  /** Shows the text that `work` resolves with, or its error. */
  perform(work: () => Promise<string | void>): Promise<void>;
}

const ActionContext = createContext<Services | undefined>(undefined);

interface ActionsProps {
  stale: boolean;
  /** Another process has come when this changes, and what the last one said no longer holds. */
  run: string | undefined;
  onChange(): void;
  children: ComponentChildren;
}

/** Asks the questions of the buttons inside it, and reports how their actions ended. */
export function Actions({ stale, run, onChange, children }: ActionsProps): VNode {
  const [notice, setNotice] = useState<{ text: string; tone: Tone }>();
  const [asked, setAsked] = useState<Question & { answer(yes: boolean): void }>();
  useEffect(() => setNotice(undefined), [run]);
  useEffect(() => {
    const timer = notice?.tone === 'good' ? setTimeout(() => setNotice(undefined), 6000) : undefined;
    return () => clearTimeout(timer);
  }, [notice]);

  const services: Services = {
    stale,
    confirm: (question) => new Promise((answer) => setAsked({ ...question, answer })),
    async perform(work) {
      setNotice(undefined);
      try {
        const text = await work();
        if (text) setNotice({ text, tone: 'good' });
      } catch (error) {
        setNotice({ text: messageOf(error), tone: 'bad' });
      }
      onChange();
    },
  };
  return (
    <ActionContext.Provider value={services}>
      {children}
      <div id="notice" role="status">
        {notice && (
          <p data-tone={notice.tone}>
            {notice.text} <button onClick={() => setNotice(undefined)}>Dismiss</button>
          </p>
        )}
      </div>
      {asked && (
        <Dialog
          title={asked.title}
          onClose={(answer) => {
            setAsked(undefined);
            asked.answer(answer === 'yes');
          }}
          buttons={
            <>
              <button autofocus>{asked.refusal ?? 'Cancel'}</button>
              <button value="yes" class={asked.destructive ? 'primary danger' : 'primary'}>
                {asked.verb}
              </button>
            </>
          }
        >
          <p>{asked.text}</p>
        </Dialog>
      )}
    </ActionContext.Provider>
  );
}

interface ActionButtonProps {
  /** Resolves with what to tell the user, if anything. */
  action(): Promise<string | void>;
  question?: Question;
  disabled?: boolean;
  label?: string;
  class?: string;
  /** Enter in a field of its form presses it. */
  submits?: boolean;
  children: ComponentChildren;
}

/** A button that changes something, once for a double click. It is never `disabled`, which would drop the focus. */
export function ActionButton({ action, question, disabled, label, submits, ...rest }: ActionButtonProps): VNode {
  const { stale, confirm, perform } = useContext(ActionContext)!;
  const [busy, setBusy] = useState(false);
  const button = useRef<HTMLButtonElement>(null);
  const off = busy || stale || disabled;

  // When its row goes, the focus stays in the section rather than going back to the top of the page.
  useLayoutEffect(() => {
    const element = button.current!;
    return () => void (document.activeElement === element && element.closest('section')?.focus());
  }, []);

  const press = async (): Promise<void> => {
    if (question && !(await confirm(question))) return;
    setBusy(true);
    await perform(action);
    setTimeout(() => setBusy(false), REST_MS);
  };
  return (
    <button
      {...rest}
      ref={button}
      type={submits ? 'submit' : 'button'}
      aria-label={label}
      aria-disabled={off}
      onClick={(event) => {
        event.preventDefault();
        if (!off && event.detail < 2) void press();
      }}
    />
  );
}
