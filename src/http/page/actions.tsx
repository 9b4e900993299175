import { useLayoutEffect, useRef, useState } from "hono/jsx/dom";
import { describe, type Ref } from "../../api/ref.ts";
import { type Api, Failure } from "./api.ts";
import type { ObjectData } from "./load.ts";
import { type Offer, offersFor } from "./offers.ts";
import { Link } from "./parts.tsx";
import { keepScrollAndFocus } from "./visit.ts";
import { refreshNow } from "./poll.ts";

/** A success note is removed after this long, since the state that it describes soon changes. */
const NOTE_LIFETIME = 15_000;
const CHANGED = "The rotation has changed since you opened this. Cancel, and look at it again.";
const OLD = "The page is out of date. keywake will refuse this if the rotation is another by now.";

interface Note {
  text: string;
  run?: Ref;
  isError?: boolean;
}

type Props = Pick<ObjectData, "description" | "verbs"> & { api: Api; isOld: boolean };

export function Actions({ api, description, verbs, isOld }: Props) {
  /** The offer as it was when its button was pressed. Later refreshes do not change it. */
  const [asked, setAsked] = useState<Offer | undefined>(undefined);
  const [note, setNote] = useState<Note | undefined>(undefined);
  const isSending = useRef(false);
  const dialog = useRef<HTMLDialogElement>(null);
  const { title, effects = [], warning } = asked?.confirmation ?? {};
  const offers = offersFor(description, verbs);
  // A stall or a hold does not change the version. Compare the warning too, so that the user confirms what is true now.
  const hasChanged = asked?.version !== undefined &&
    !offers.some(({ label, version, confirmation }) =>
      label === asked.label && version === asked.version && confirmation?.warning === warning
    );

  async function send({ label, send }: Offer) {
    // A double click must not start two backups.
    if (isSending.current) return;
    isSending.current = true;
    setNote({ text: "Sending…" });
    setNote(await send(api).catch((error) => failureNote(label, Failure.from(error))));
    isSending.current = false;
    refreshNow();
  }

  function confirm() {
    if (asked === undefined || hasChanged) return;
    dialog.current?.close();
    void send(asked);
  }

  function closed() {
    // The event can come after the next confirmation has opened.
    if (dialog.current?.open) return;
    setAsked(undefined);
    // The button that opened the dialog may be gone.
    if (!document.activeElement?.matches(".actions button")) {
      document.querySelector("main")?.focus({ preventScroll: true });
    }
  }

  useLayoutEffect(() => {
    if (asked) dialog.current?.showModal();
  }, [asked]);

  useLayoutEffect(() => {
    if (note === undefined || note.isError || note.run || isSending.current) return;
    const timer = setTimeout(dismiss, NOTE_LIFETIME);
    return () => clearTimeout(timer);
  }, [note]);

  function dismiss() {
    keepScrollAndFocus(document.querySelector("main"), () => setNote(undefined));
  }

  const shown = note && (
    <p class={`note ${note.isError ? "blocked" : ""}`}>
      <span>{note.text} {note.run && <Link to={note.run}>{describe(note.run)}</Link>}</span>
      <button type="button" onClick={dismiss}>Dismiss</button>
    </p>
  );
  return (
    <>
      <div class="actions">
        {offers.map((offer) => (
          <button
            key={offer.label}
            type="button"
            onClick={() => offer.confirmation ? setAsked({ ...offer }) : send(offer)}
          >
            {offer.label}
          </button>
        ))}
      </div>
      <div class="notes">
        <div role="status">{!note?.isError && shown}</div>
        <div role="alert">{note?.isError && shown}</div>
      </div>
      <dialog ref={dialog} aria-labelledby="question" aria-describedby="effects" onClose={closed}>
        <h2 id="question">{title}</h2>
        <div id="effects">
          <ul>{effects.map((effect) => <li key={effect}>{effect}</li>)}</ul>
          {warning && <p class="note pending">{warning}</p>}
        </div>
        <div role="alert">
          {(hasChanged || (isOld && asked?.version)) && <p class="note blocked">{hasChanged ? CHANGED : OLD}</p>}
        </div>
        <div class="buttons">
          <button type="button" onClick={() => dialog.current?.close()}>Cancel</button>
          <button type="button" class="primary" aria-disabled={`${hasChanged}`} onClick={confirm}>
            {asked?.label}
          </button>
        </div>
      </dialog>
    </>
  );
}

function failureNote(label: string, { status, message }: Failure): Note {
  // Only a refusal proves that nothing was written.
  const outcome = status >= 400 && status < 500 ? "failed" : "may not have been carried out";
  return { text: `${label} ${outcome}: ${message}`, isError: true };
}
