import { useLayoutEffect, useRef, useState } from "hono/jsx/dom";
import { namespacedName } from "../../api/ref.ts";
import type { Found } from "../../query/search.ts";
import { addressOf, overviewOf, pathOf } from "./address.ts";
import { type Api, Failure } from "./api.ts";
import { Link } from "./parts.tsx";
import { keepScrollAndFocus } from "./visit.ts";
import { number } from "./labels.ts";

const DEBOUNCE = 150;
const MISSING = " · missing, but expected";
const FORBIDDEN =
  "This token may not search here. Choose a namespace, or type kind/namespace/name, such as secret/platform/db.";

interface Props {
  api: Api;
  /** The one namespace to search, for a caller who may not search all. */
  scope(): Promise<string | undefined>;
}

interface Results extends Partial<Found> {
  objects: Found["objects"];
  /** A namespace whose overview the text names. */
  overview?: string;
  note?: string;
}

const NOTHING: Results = { objects: [] };

export function Search(props: Props) {
  const [{ objects, more, overview, note }, setResults] = useState(NOTHING);
  const input = useRef<HTMLInputElement>(null);
  const list = useRef<HTMLDivElement>(null);
  /** Counts searches, so that the reply to an earlier one is dropped. */
  const searches = useRef(0);

  /** Searches, and appends the results to `before`. Resolves to false if a newer search has replaced this one. */
  async function search(delay: number, before: Results["objects"] = []): Promise<boolean> {
    const mine = ++searches.current;
    await new Promise((resolve) => setTimeout(resolve, delay));
    const found = mine === searches.current && await find(props, input.current?.value.trim() ?? "", before);
    if (found && mine === searches.current) keepScrollAndFocus(list.current, () => setResults(found));
    return mine === searches.current;
  }

  async function showMore(event: Event) {
    // Any other click closes the results.
    event.stopPropagation();
    if (await search(0, objects)) list.current?.querySelectorAll("a")[objects.length]?.focus();
  }

  function close() {
    searches.current++;
    setResults(NOTHING);
  }

  async function openFirst(event: Event) {
    event.preventDefault();
    if (await search(0)) list.current?.querySelector("a")?.click();
  }

  function moveFocus(event: KeyboardEvent) {
    if (event.key === "Escape") {
      input.current?.focus();
      close();
    } else if (event.key === "ArrowDown" || event.key === "ArrowUp") {
      event.preventDefault();
      const stops = [input.current, ...list.current?.querySelectorAll<HTMLElement>("a, button") ?? []];
      const at = stops.findIndex((stop) => stop === document.activeElement);
      stops.at((at + (event.key === "ArrowDown" ? 1 : -1)) % stops.length)?.focus();
    }
  }

  useLayoutEffect(() => {
    const mounted = new AbortController();
    document.addEventListener("click", ({ target }) => target === input.current || close(), mounted);
    document.addEventListener("keydown", (event) => {
      if (event.key !== "/" || event.target instanceof HTMLInputElement) return;
      event.preventDefault();
      input.current?.focus();
    }, mounted);
    return () => {
      mounted.abort();
      searches.current++;
    };
  }, []);

  return (
    <form id="search" role="search" onSubmit={openFirst} onKeyDown={moveFocus}>
      <input
        id="query"
        ref={input}
        type="search"
        aria-label="Search"
        aria-keyshortcuts="/"
        autocomplete="off"
        autocapitalize="off"
        placeholder="Search by name, or secret/name"
        onInput={() => search(DEBOUNCE)}
      />
      <kbd aria-hidden="true">/</kbd>
      <div id="results" ref={list} aria-live="polite">
        {overview && (
          <a key="overview" href={overviewOf(overview)}>
            <span class="kind">Namespace</span> {overview}
          </a>
        )}
        {objects.map((ref) => (
          <Link key={pathOf(ref)} to={ref}>
            <span class="kind">{ref.kind}</span> {namespacedName(ref)}
            {ref.missing && <span class="quiet">{MISSING}</span>}
          </Link>
        ))}
        {more
          ? (
            <button key="more" type="button" class="more" onClick={showMore}>
              Show more ({number(more)} not shown)
            </button>
          )
          : null}
        {note && <p key="note" class="quiet">{note}</p>}
      </div>
    </form>
  );
}

/** A whole address needs no request, so it works for a token that may trace only that object. */
async function find({ api, scope }: Props, text: string, before: Results["objects"]): Promise<Results> {
  const { ref, namespace: overview } = addressOf(text);
  if (text === "" || ref || overview) return { objects: ref ? [ref] : [], overview };
  try {
    const namespace = await scope();
    const { objects, more } = await api.search(text, namespace, before.length);
    const all = [...new Map([...before, ...objects].map((each) => [pathOf(each), each])).values()];
    const note = all.length > 0
      ? namespace && `Only in ${namespace}.`
      : `No name${namespace ? ` in ${namespace}` : ""} contains "${text}".`;
    return { objects: all, more, note };
  } catch (error) {
    const { status, message } = Failure.from(error);
    return { objects: before, note: status === 403 ? FORBIDDEN : message };
  }
}
