import { flushSync } from "hono/jsx/dom";

/** Renders a state change, then restores the focus and scroll offsets that a browser resets in a moved element. */
export function keepPlace(container: HTMLElement | null, setState: () => void): void {
  const focused = document.activeElement;
  const offsets = [...document.querySelectorAll("[open] > ul")].map((list) => ({ list, top: list.scrollTop }));
  flushSync(setState);
  for (const { list, top } of offsets) if (list.scrollTop !== top) list.scrollTop = top;
  if (!container || !(focused instanceof HTMLElement) || focused === document.activeElement) return;
  // If the focused link is gone, one with the same target takes over, so that Tab does not start again from the top.
  const twin = [...container.querySelectorAll("a")].find(({ href }) => "href" in focused && href === focused.href);
  (focused.isConnected ? focused : twin ?? container).focus({ preventScroll: true });
}
