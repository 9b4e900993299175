import { useLayoutEffect, useRef } from "hono/jsx/dom";
import { type Api, apiFor } from "./api.ts";

/** With no `api`, the page asks for a token. `refusal` says why the last one was not taken. */
export interface Session {
  api?: Api;
  refusal?: string;
}

export function SignIn({ session, open }: { session: Session; open: (session: Session) => void }) {
  const input = useRef<HTMLInputElement>(null);
  useLayoutEffect(() => input.current?.focus({ preventScroll: true }), [session]);

  function submit(event: Event) {
    event.preventDefault();
    if (!input.current) return;
    const token = input.current.value.trim().replace(/^(authorization:\s*)?bearer\s+/i, "");
    if (!/^[!-~]+$/.test(token)) {
      return open({ refusal: "A token has no spaces, and only ASCII characters; paste it again" });
    }
    input.current.value = "";
    open({ api: apiFor(token) });
  }

  return (
    <form id="sign-in" class="panel" hidden={session.api !== undefined} onSubmit={submit}>
      <h1>Has the rotation landed?</h1>
      <p>
        Give one of keywake's static tokens, or a Kubernetes token. It stays in this tab's memory, so a reload forgets
        it.
      </p>
      <label for="token">Token</label>
      <div class="row">
        <input id="token" ref={input} type="password" autocomplete="off" required autofocus />
        <button type="submit" class="primary">Open</button>
      </div>
      <p id="refusal" role="alert">{session.refusal}</p>
      <pre>kubectl -n NAMESPACE create token ACCOUNT --audience keywake</pre>
    </form>
  );
}
