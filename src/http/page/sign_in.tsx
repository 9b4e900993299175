import { useLayoutEffect, useRef } from "hono/jsx/dom";
import type { Api } from "./api.ts";

/** With no `api`, the page asks for a token. `refusal` says why the last one was not taken. */
export interface Session {
  api?: Api;
  refusal?: string;
}

interface Props {
  session: Session;
  signIn(token: string | undefined, refusal?: string): void;
}

export function SignIn({ session, signIn }: Props) {
  const input = useRef<HTMLInputElement>(null);
  useLayoutEffect(() => input.current?.focus({ preventScroll: true }), [session]);

  function submit(event: Event) {
    event.preventDefault();
    if (!input.current) return;
    const token = input.current.value.trim().replace(/^(authorization:\s*)?bearer\s+/i, "");
    if (!/^[!-~]+$/.test(token)) {
      return signIn(undefined, "A token has no spaces, and only ASCII characters; paste it again");
    }
    input.current.value = "";
    signIn(token);
  }

  return (
    <form id="sign-in" class="panel" hidden={session.api !== undefined} onSubmit={submit}>
      <h1>Has the rotation landed?</h1>
      <p>
        Give one of keywake's static tokens, or a Kubernetes token. This tab keeps it until you sign out or close the
        tab.
      </p>
      <label for="token">Token</label>
      <div class="row">
        <input id="token" ref={input} type="password" autocomplete="off" required autofocus />
        <button type="submit" class="primary">Sign in</button>
      </div>
      <p id="refusal" role="alert">{session.refusal}</p>
      <pre>kubectl -n NAMESPACE create token ACCOUNT --audience keywake</pre>
    </form>
  );
}
