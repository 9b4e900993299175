import { type Child, useLayoutEffect, useRef, useState } from "hono/jsx/dom";
import { namespacedName } from "../../api/ref.ts";
import { type Api, Failure, pathOf, refAt } from "./api.ts";
import { keepPlace } from "./keep_place.ts";
import { Link } from "./parts.tsx";

const DEBOUNCE = 150;
const FORBIDDEN = "This token may not search. Type kind/namespace/name, such as secret/platform/db.";

export function Search({ api }: { api: Api }) {
  const [results, setResults] = useState<Child>(null);
  const input = useRef<HTMLInputElement>(null);
  const list = useRef<HTMLDivElement>(null);
  /** Counts searches, so that the reply to an earlier one is dropped. */
  const searches = useRef(0);

  /** Resolves to whether its results are the ones shown. */
  async function search(delay: number): Promise<boolean> {
    const mine = ++searches.current;
    await new Promise((resolve) => setTimeout(resolve, delay));
    const found = mine === searches.current && await find(api, input.current?.value.trim() ?? "");
    if (mine === searches.current) keepPlace(list.current, () => setResults(found));
    return mine === searches.current;
  }

  function close() {
    searches.current++;
    setResults(null);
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
      const stops = [input.current, ...list.current?.querySelectorAll("a") ?? []];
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
        placeholder="Search by name, or type secret/platform/db"
        onInput={() => search(DEBOUNCE)}
      />
      <kbd aria-hidden="true">/</kbd>
      <div id="results" ref={list} aria-live="polite">{results}</div>
    </form>
  );
}

/** A whole `kind/namespace/name` needs no request, so it works for a token that may trace only that object. */
async function find(api: Api, text: string): Promise<Child> {
  if (text === "") return null;
  try {
    const named = refAt(text);
    const objects = named ? [named] : (await api.search(text)).objects;
    if (objects.length === 0) return <p>No name contains "{text}".</p>;
    return objects.map((ref) => (
      <Link key={pathOf(ref)} to={ref}>
        <span class="kind">{ref.kind}</span> {namespacedName(ref)}
      </Link>
    ));
  } catch (error) {
    const { status, message } = Failure.from(error);
    return <p>{status === 403 ? FORBIDDEN : message}</p>;
  }
}
