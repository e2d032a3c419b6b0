import type { ComponentChildren, VNode } from 'preact';
import { useId, useLayoutEffect, useRef } from 'preact/hooks';

interface DialogProps {
  title: string;
  wide?: boolean;
  /** Gets the `value` of the button that closed it, or '' for Escape. The browser has given the focus back by then. */
  onClose(answer: string): void;
  buttons: ComponentChildren;
  children: ComponentChildren;
}

export function Dialog({ title, wide, onClose, buttons, children }: DialogProps): VNode {
  const dialog = useRef<HTMLDialogElement>(null);
  const id = useId();
  useLayoutEffect(() => dialog.current!.showModal(), []);
  return (
    <dialog
      ref={dialog}
      class={wide ? 'wide' : undefined}
      aria-labelledby={id}
      onClose={({ currentTarget }) => onClose(currentTarget.returnValue)}
    >
      <h2 id={id}>{title}</h2>
      <div class="scroll">{children}</div>
      <div
        class="toolbar"
        onClick={({ target, detail }) => {
          // The second half of the double click that opened the dialog answers nothing.
          if (target instanceof HTMLButtonElement && detail < 2) dialog.current!.close(target.value);
        }}
      >
        {buttons}
      </div>
    </dialog>
  );
}
