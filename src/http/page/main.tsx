import { ErrorBoundary, render, useLayoutEffect, useRef, useState } from "hono/jsx/dom";
import { namespacedName } from "../../api/ref.ts";
import { addressOf } from "./address.ts";
import { apiFor } from "./api.ts";
import { type Answer, homeOf, load } from "./load.ts";
import { ObjectView } from "./object.tsx";
import { NamespaceForm, Overview } from "./overview.tsx";
import { Notice } from "./parts.tsx";
import { currentVisit, keepScrollAndFocus, nextVisit } from "./visit.ts";
import { FRESH_FOR, poll } from "./poll.ts";
import { Search } from "./search.tsx";
import { recall, remember } from "./session.ts";
import { type Session, SignIn } from "./sign_in.tsx";
import { headline, overallStateOf } from "./labels.ts";

const SLOW = `the last answer is over ${FRESH_FOR / 1000}s old`;

interface View {
  answer?: Answer;
  /** When its facts were fresh, in epoch milliseconds by the browser's clock. */
  asOf?: number;
  /** Why no newer answer has come. */
  outage?: string;
}

function sessionWith(token: string | undefined, refusal?: string): Session {
  return { api: token === undefined ? undefined : apiFor(token), refusal };
}

function Page() {
  const [session, setSession] = useState(() => sessionWith(recall("token")));
  const [visit, setVisit] = useState(currentVisit);
  const [{ answer, asOf, outage }, setView] = useState<View>({});
  const main = useRef<HTMLElement>(null);
  const { api } = session;
  const doubt = outage ?? answer?.stale?.message;

  function signIn(token: string | undefined, refusal?: string) {
    remember("token", token);
    remember("namespace", undefined);
    setSession(sessionWith(token, refusal));
    setView({});
  }

  useLayoutEffect(() => {
    // The browser would restore the offset before the answer has come, when the page is still short.
    history.scrollRestoration = "manual";
    onhashchange = () => {
      if (answer) visit.top = scrollY;
      setVisit(nextVisit());
      setView({});
    };
    document.title = [doubt && "Out of date", answer && titleOf(answer), "keywake"].filter(Boolean).join(" · ");
  }, [visit, answer, doubt]);

  useLayoutEffect(() => {
    if (api === undefined) return;
    main.current?.focus({ preventScroll: true });
    const address = addressOf(location.hash);
    let isFirst = true;
    return poll(() => load(api, address, visit), {
      answered(answer, asked) {
        const outage = Date.now() - asked > FRESH_FOR ? SLOW : undefined;
        keepScrollAndFocus(
          main.current,
          () => setView({ answer, asOf: asked - (answer.stale?.seconds ?? 0) * 1000, outage }),
        );
        if (isFirst) scrollTo(0, visit.top);
        isFirst = false;
      },
      failed: ({ status, message }) =>
        status === 401 ? signIn(undefined, message) : setView((view) => ({ ...view, outage: message })),
      aged: () => setView((view) => ({ ...view, outage: view.outage ?? SLOW })),
    });
  }, [api, visit]);

  const { access, overview, object, notice } = answer ?? {};
  const time = asOf && new Date(asOf).toLocaleTimeString(undefined, { hourCycle: "h23" });
  return (
    <>
      <header>
        <a class="brand" href="#/">
          <img src="page/icon.svg" alt="" width="24" height="24" />keywake
        </a>
        {api && <Search key={visit.id} api={api} scope={async () => homeOf(await api.access())} />}
        <span id="pulse">{time && (doubt ? `Out of date since ${time}` : `Updated ${time}`)}</span>
        {api && (
          <button id="sign-out" type="button" title={access?.caller} onClick={() => signIn(undefined)}>Sign out</button>
        )}
      </header>
      <p id="outage" role="alert">{doubt && `Out of date, and trying again: ${doubt}.`}</p>
      <SignIn session={session} signIn={signIn} />
      <main id="view" ref={main} class={doubt && "stale"} tabindex={-1} hidden={!api}>
        {/* Without a boundary, hono drops a render that throws, and an outdated answer would stay on the screen. */}
        <ErrorBoundary fallback={<Notice title="Cannot show keywake's reply; reload the page" />}>
          {api && (overview
            ? <Overview key={`overview ${visit.id}`} {...overview} isOld={Boolean(doubt)} />
            : object
            ? <ObjectView key={`object ${visit.id}`} api={api} {...object} isOld={Boolean(doubt)} />
            : (
              <Notice key={`notice ${visit.id}`} title={notice?.title ?? "Loading…"} lines={notice?.lines}>
                {notice?.asksNamespace && <NamespaceForm />}
              </Notice>
            ))}
        </ErrorBoundary>
      </main>
    </>
  );
}

function titleOf({ overview, object, notice }: Answer): string | undefined {
  if (object) return `${overallStateOf(object.description).label}: ${namespacedName(object.description.object)}`;
  return overview ? headline(overview) : notice?.title;
}

render(<Page />, document.body);
