// Where the reader is on the page, which neither a refresh nor Back may lose.
import { flushSync } from "hono/jsx/dom";

/** How far a long list is unfolded. */
export interface ListState {
  open?: boolean;
  shown?: number;
  filter?: string;
}

/** One entry of the tab's history. */
export interface Visit {
  id: number;
  top: number;
  lists: Map<string, ListState>;
}

const visits = new Map<number, Visit>();
let current = enterVisit();

export const currentVisit = () => current;

/** Call it when the address has changed. */
export function nextVisit(): Visit {
  return current = enterVisit();
}

function enterVisit(): Visit {
  if (typeof history.state !== "number") history.replaceState(Math.random(), "");
  const visit = visits.get(history.state) ?? { id: history.state, top: 0, lists: new Map() };
  visits.set(visit.id, visit);
  return visit;
}

/** Renders a state change, then restores the focus and scroll offsets that a browser resets in a moved element. */
export function keepScrollAndFocus(container: HTMLElement | null, setState: () => void): void {
  const focused = document.activeElement;
  const offsets = [...document.querySelectorAll(".members")].map((list) => ({ list, top: list.scrollTop }));
  const section = focused?.closest("section");
  flushSync(setState);
  for (const { list, top } of offsets) if (list.scrollTop !== top) list.scrollTop = top;
  if (!container || !(focused instanceof HTMLElement) || focused === document.activeElement) return;
  // If the focused link is gone, one with the same target takes over, so that Tab does not start again from the top.
  const links = [section?.isConnected ? section : [], container].flat().flatMap((it) => [...it.querySelectorAll("a")]);
  const twin = links.find(({ href }) => "href" in focused && href === focused.href);
  (focused.isConnected ? focused : twin ?? container).focus({ preventScroll: true });
}
