import { type Child, ErrorBoundary, render, useLayoutEffect, useRef, useState } from "hono/jsx/dom";
import { namespacedName } from "../../api/ref.ts";
import type { Staleness } from "../../query/schema.ts";
import { type Api, Failure, refAt } from "./api.ts";
import { Chain } from "./chain.tsx";
import { keepPlace } from "./keep_place.ts";
import { headline, Overview } from "./overview.tsx";
import { Notice, timeOfDay } from "./parts.tsx";
import { Search } from "./search.tsx";
import { type Session, SignIn } from "./sign_in.tsx";

const SHORTEST_POLL = 1000;
/** The pause after a request is this many times as long as the request, so that a page cannot keep keywake busy. */
const PAUSE_FACTOR = 4;

interface View {
  title?: string;
  content?: Child;
  updated?: string;
  /** Set while keywake answers, but cannot reach the API server. */
  stale?: Staleness;
  /** Why the last refresh failed. */
  outage?: string;
}

function Page() {
  const [session, setSession] = useState<Session>({});
  const [{ title, content, updated, stale, outage }, setView] = useState<View>({});
  const doubt = outage ?? stale?.message;
  const [refreshes, setRefreshes] = useState(0);
  const main = useRef<HTMLElement>(null);
  const { api } = session;
  const refreshNow = () => setRefreshes((count) => count + 1);

  /** Starts afresh on the view that the URL's fragment names. */
  function open(next: Session) {
    setSession(next);
    setView({});
  }

  useLayoutEffect(() => {
    onhashchange = () => open({ ...session });
    document.onvisibilitychange = () => document.hidden || refreshNow();
    main.current?.focus({ preventScroll: true });
  }, [session]);

  useLayoutEffect(() => {
    document.title = [doubt && "Out of date", title, "keywake"].filter(Boolean).join(" · ");
  }, [title, doubt]);

  useLayoutEffect(() =>
    api && poll(() => load(api, refreshNow), (result) => {
      if (!(result instanceof Failure)) {
        keepPlace(main.current, () => setView({ ...result, updated: timeOfDay(result.stale?.seconds) }));
      } else if (result.status === 401) open({ refusal: result.message });
      else setView((view) => ({ ...view, outage: result.message }));
    }), [session, refreshes]);

  return (
    <>
      <header>
        <a class="brand" href="#/">
          <img src="page/icon.svg" alt="" width="24" height="24" />keywake
        </a>
        {api && <Search key={location.hash} api={api} />}
        <span id="pulse">{updated && (stale ? `Out of date since ${updated}` : `Updated ${updated}`)}</span>
        {api && <button type="button" onClick={() => open({})}>Forget token</button>}
      </header>
      <p id="outage" role="alert">{doubt && `${doubt}. What is shown may be out of date; trying again.`}</p>
      <SignIn session={session} open={open} />
      <main id="view" ref={main} class={doubt && "stale"} tabindex={-1} hidden={!api}>
        {/* Without a boundary, hono drops a render that throws, and an outdated answer would stay on the screen. */}
        <ErrorBoundary fallback={<Notice title="Cannot show keywake's reply; reload the page" />}>
          {api && (content ?? <Notice title="Loading…" />)}
        </ErrorBoundary>
      </main>
    </>
  );
}

/** Loads and shows again and again, until the tab is hidden or the returned function is called. */
function poll(load: () => Promise<View>, show: (result: View | Failure) => void): () => void {
  let stopped = false;
  async function refresh() {
    const started = performance.now();
    const result = await load().catch(Failure.from);
    if (stopped) return;
    const pause = result instanceof Failure ? 0 : PAUSE_FACTOR * (performance.now() - started);
    setTimeout(() => stopped || document.hidden || refresh(), Math.max(SHORTEST_POLL, pause));
    show(result);
  }
  refresh();
  return () => stopped = true;
}

async function load(api: Api, onTriggered: () => void): Promise<View> {
  const ref = refAt(location.hash.replace(/^#\/?/, ""));
  try {
    if (ref === undefined) {
      const status = await api.status();
      return { title: headline(status), content: <Overview status={status} />, stale: status.stale };
    }
    const trace = await api.trace(ref);
    const trigger = () =>
      api.trigger(ref).then(() => `Triggered at ${timeOfDay()}`, (error) => Failure.from(error).message)
        .finally(onTriggered);
    const content = <Chain trace={trace} trigger={trigger} />;
    return { title: `${trace.state}: ${namespacedName(ref)}`, content, stale: trace.stale };
  } catch (error) {
    if (!(error instanceof Failure) || ![400, 403, 404].includes(error.status)) throw error;
    const title = ref ? `Cannot trace ${ref.kind} ${namespacedName(ref)}` : "Open one object";
    const advice = ref ? [] : ["This token may not see everything. Type kind/namespace/name in the search box."];
    return { title, content: <Notice title={title} lines={[...advice, error.message]} /> };
  }
}

render(<Page />, document.body);
