import { Failure } from "./api.ts";

/** The pause after a request is this many times as long as the request, so that a page cannot keep keywake busy. */
const PAUSE = { factor: 4, shortest: 1000, longest: 5000 };
/** An answer that was asked for longer ago than this is marked as out of date, in milliseconds. */
export const FRESH_FOR = 10_000;
const AGE_CHECK = 250;

const requests = new EventTarget();

export function refreshNow(): void {
  requests.dispatchEvent(new Event("refresh"));
}

export interface Listener<Answer> {
  /** `asked` is in epoch milliseconds. */
  answered(answer: Answer, asked: number): void;
  failed(failure: Failure): void;
  /** The last answer has become too old. A slow answer may be too old on arrival. */
  aged(): void;
}

/** Loads again and again while the tab is visible, until the returned function is called. */
export function poll<Answer>(load: () => Promise<Answer>, listener: Listener<Answer>): () => void {
  const stopped = new AbortController();
  let [latest, freshUntil] = [0, Infinity];
  let pause: ReturnType<typeof setTimeout> | undefined;
  // No timer runs while the machine sleeps, so an answer's age is read from the date.
  const ageing = setInterval(checkAge, AGE_CHECK);

  function checkAge() {
    if (Date.now() <= freshUntil) return;
    freshUntil = Infinity;
    listener.aged();
  }

  async function refresh() {
    const [mine, asked] = [++latest, Date.now()];
    clearTimeout(pause);
    checkAge();
    if (document.hidden) return;
    const result = await load().catch(Failure.from);
    if (mine !== latest) return;
    const took = result instanceof Failure ? 0 : Date.now() - asked;
    // Shorten the pause so that the next answer arrives before this one is too old.
    const spare = FRESH_FOR - 2 * took - PAUSE.shortest;
    pause = setTimeout(refresh, Math.max(PAUSE.shortest, Math.min(PAUSE.factor * took, PAUSE.longest, spare)));
    if (result instanceof Failure) return listener.failed(result);
    freshUntil = asked + FRESH_FOR;
    listener.answered(result, asked);
  }

  requests.addEventListener("refresh", refresh, stopped);
  document.addEventListener("visibilitychange", refresh, stopped);
  void refresh();
  return () => {
    latest++;
    stopped.abort();
    clearTimeout(pause);
    clearInterval(ageing);
  };
}
