import { useState } from 'preact/hooks';

/** The handlers to put on the element. */
export interface Attention {
  onPointerEnter(): void;
  onPointerLeave(): void;
  onFocusIn(event: FocusEvent): void;
  onFocusOut(): void;
}

/** Whether the pointer or the keyboard's focus is in an element, whose rows must then hold still. */
export function useAttention(): [attended: boolean, handlers: Attention] {
  const [pointed, setPointed] = useState(false);
  const [focused, setFocused] = useState(false);
  return [
    pointed || focused,
    {
      onPointerEnter: () => setPointed(true),
      onPointerLeave: () => setPointed(false),
      // A click leaves the focus behind it, long after the user has looked away.
      onFocusIn: ({ target }) => setFocused((target as Element).matches(':focus-visible')),
      onFocusOut: () => setFocused(false),
    },
  ];
}

/** The arrow keys move the focus among siblings, so that Tab need not pass through them. Returns where it went. */
export function step(event: KeyboardEvent & { currentTarget: Element }): HTMLOrSVGElement | undefined {
  const { previousElementSibling: ArrowUp, nextElementSibling: ArrowDown } = event.currentTarget;
  const next = { ArrowUp, ArrowDown }[event.key];
  if (!(next instanceof HTMLElement || next instanceof SVGElement)) return undefined;
  event.preventDefault();
  next.focus();
  return next;
}
