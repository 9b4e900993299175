// Lists that can have thousands of members. keywake sends the first few, and the rest once the reader wants more.
import { type Child, useRef, useState } from "hono/jsx/dom";
import { currentVisit, keepScrollAndFocus, type ListState } from "./visit.ts";
import { refreshNow } from "./poll.ts";
import { number } from "./labels.ts";

const AT_FIRST = 20;
const STEP = 100;

interface ListProps<T> {
  /** Unique on the page. */
  id: string;
  count: number;
  members: T[];
  /** Identifies a member, and is what the filter matches. */
  textOf(member: T): string;
  row(member: T): Child;
  class?: string;
}

/** Keeps the list's state in the history entry, so that Back restores it. */
function useListState(id: string): [ListState, (next: ListState) => void] {
  const { lists } = currentVisit();
  const [, redraw] = useState({});
  return [lists.get(id) ?? {}, (next) => {
    lists.set(id, next);
    redraw({});
  }];
}

export function LongList<T>({ id, count, members, textOf, row, class: kind = "members" }: ListProps<T>) {
  const [state, setState] = useListState(id);
  const list = useRef<HTMLUListElement>(null);
  const { shown = AT_FIRST, filter = "" } = state;
  const wanted = filter.trim().toLowerCase();
  const matches = wanted ? members.filter((member) => textOf(member).toLowerCase().includes(wanted)) : members;
  const isPartial = members.length < count;
  const rest = (wanted ? matches.length : count) - shown;
  const isLoading = isPartial && (wanted !== "" || shown > members.length);

  function change(next: ListState) {
    keepScrollAndFocus(list.current, () => setState({ ...state, ...next }));
    if (isPartial && !isLoading) refreshNow();
  }

  return (
    <div class="long">
      {(count > AT_FIRST || filter) && (
        <input
          key="filter"
          type="text"
          aria-label="Filter by name"
          placeholder={`Filter ${number(count)} by name`}
          value={filter}
          onInput={({ target }: Event) => change({ filter: (target as HTMLInputElement).value })}
        />
      )}
      <ul key="list" ref={list} class={kind} tabindex={-1}>
        {matches.slice(0, shown).map((member) => <li key={textOf(member)}>{row(member)}</li>)}
      </ul>
      <p key="note" class="quiet" aria-live="polite">
        {isLoading ? "Loading the rest…" : wanted && matches.length === 0 && "No name matches."}
      </p>
      {rest > 0 && (
        <button key="more" type="button" class="more" onClick={() => change({ shown: shown + STEP })}>
          {rest > STEP ? `Show ${STEP} of ${number(rest)} more` : `Show ${rest} more`}
        </button>
      )}
    </div>
  );
}

export function Fold<T>({ summary, ...list }: ListProps<T> & { summary: Child }) {
  const [{ open = false }, setState] = useListState(list.id);
  function toggled({ target }: Event) {
    const isOpen = (target as HTMLDetailsElement).open;
    if (isOpen !== open) setState({ open: isOpen });
  }
  return (
    <details open={open} onToggle={toggled}>
      <summary class="name">{summary}</summary>
      {open && <LongList {...list} />}
    </details>
  );
}
