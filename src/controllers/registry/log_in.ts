import * as v from "valibot";
import type { RegistryServer } from "../../api/registry_server.ts";
import type { Login } from "../../api/resources/registry.ts";
import { allowsPlainHttp, LINK_LOCAL, urlRefusal } from "./addresses.ts";
import { basicAuth, type Credentials } from "./credentials.ts";
import { ForbiddenAddress, get, type GetRequest, type Reply } from "./transport.ts";

const MOST_REDIRECTS = 3;
const CHALLENGE_PART = /([\w-]+)(?:\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s,]*)))?/g;

const Token = v.nullish(v.pipe(v.string(), v.regex(/^[!-~]*$/)));
const TokenSchema = v.pipe(v.string(), v.parseJson(), v.object({ token: Token, access_token: Token }));

export interface Target {
  server: RegistryServer;
  /** Absent for a public registry. */
  credentials?: Credentials;
  ca?: string;
  plainHttp: readonly string[];
}

type Answer = Omit<Login, "inputs">;

/** Ends a login early. Its message holds nothing of a reply but the status code. */
class Ended extends Error {
  constructor(readonly result: Answer["result"], message: string, readonly silent = false) {
    super(message);
  }
}

/** Logs in as `docker login` does, by the Basic or the token flow of the distribution API. It never throws. */
export async function logIn(target: Target, signal: AbortSignal, send = get): Promise<Answer> {
  const { server: { host, scheme }, plainHttp } = target;
  const over = (protocol: string) => new Exchange(target, signal, send).run(new URL(`${protocol}://${host}/v2/`));
  const mayFallBack = scheme === undefined && allowsPlainHttp(plainHttp, new URL(`http://${host}`));
  try {
    await over(scheme ?? "https").catch((error) => {
      if (!(mayFallBack && error instanceof Ended && error.silent)) throw error;
      return over("http");
    });
    return { result: "Accepted", message: `${host} accepted the login` };
  } catch (error) {
    return error instanceof Ended
      ? { result: error.result, message: error.message }
      : { result: "Unreachable", message: `${host} sent a reply that keywake cannot read` };
  }
}

class Exchange {
  readonly #basic: string | undefined;
  #answered = false;

  constructor(
    private readonly target: Target,
    private readonly signal: AbortSignal,
    private readonly send: (call: GetRequest) => Promise<Reply>,
  ) {
    this.#basic = target.credentials && `Basic ${basicAuth(target.credentials)}`;
  }

  async run(url: URL): Promise<void> {
    const who = this.target.server.host;
    const first = await this.#get(who, url);
    if (first.status !== 200 && first.status !== 401) throw unexpected(who, first);
    const bearer = first.status === 401 ? parseChallenges(first.challenge ?? "").get("bearer") : undefined;
    if (bearer !== undefined) return await this.#tokenFlow(url, bearer);
    this.#requireAccepted(who, this.#basic === undefined ? first : await this.#get(who, url, this.#basic));
  }

  /** The registry may name any token service, as Docker Hub does: it is trusted with the password anyway. */
  async #tokenFlow(url: URL, challenge: Map<string, string>): Promise<void> {
    const { server: { host }, credentials } = this.target;
    const who = `The token service of ${host}`;
    const realm = URL.parse(challenge.get("realm") ?? "");
    if (realm === null) throw new Ended("Unreachable", `${host} names no usable token service (HTTP 401)`);
    const parameters = { service: challenge.get("service"), account: credentials?.username };
    for (const [name, value] of Object.entries(parameters)) if (value) realm.searchParams.set(name, value);

    const reply = await this.#get(who, realm, this.#basic);
    this.#requireAccepted(who, reply);
    const issued = v.safeParse(TokenSchema, reply.body);
    const token = issued.success && (issued.output.token || issued.output.access_token);
    if (!token) throw new Ended("Unreachable", `${who} sent no token (HTTP ${reply.status})`);
    // Test the token only if the registry's own host issued it. Otherwise a registry could read any service that
    // keywake can reach, by naming it as its token service.
    if (realm.hostname !== url.hostname) return;
    this.#requireAccepted(host, await this.#get(host, url, `Bearer ${token}`));
  }

  #requireAccepted(who: string, reply: Reply): void {
    if (reply.status === 200) return;
    if (reply.status !== 401 && reply.status !== 403) throw unexpected(who, reply);
    throw new Ended(
      "Refused",
      this.#basic === undefined
        ? `${who} asks for a login (HTTP ${reply.status}); give one in credentialsSecretRef`
        : `${who} refused the user name or password (HTTP ${reply.status}); correct the credentials`,
    );
  }

  /** Follows redirects within one origin, so that credentials go only where they were meant to. */
  async #get(who: string, url: URL, authorization?: string, redirects = 0): Promise<Reply> {
    const { plainHttp, ca } = this.target;
    const refusal = urlRefusal(url, plainHttp);
    if (refusal !== undefined) throw new Ended("NotAllowed", `${who} ${refusal}`);
    const reply = await this.send({ url, authorization, ca, signal: this.signal }).catch((error) => {
      if (error instanceof ForbiddenAddress) throw new Ended("NotAllowed", `${who} ${LINK_LOCAL}`);
      throw new Ended("Unreachable", `${who} ${whyUnreachable(error, this.signal)}`, !this.#answered);
    });
    this.#answered = true;
    if (reply.status < 300 || reply.status > 399 || redirects === MOST_REDIRECTS) return reply;
    const next = reply.location === undefined ? null : URL.parse(reply.location, url);
    if (next?.origin === url.origin) return await this.#get(who, next, authorization, redirects + 1);
    throw new Ended(
      "NotAllowed",
      `${who} redirects elsewhere (HTTP ${reply.status}), and keywake does not follow; set server to the final address`,
    );
  }
}

function unexpected(who: string, { status }: Reply): Ended {
  const hint = status === 404 ? "; check that it is a registry" : "";
  return new Ended("Unreachable", `${who} answered HTTP ${status}${hint}`);
}

/** Never quotes the error, whose text the peer can influence, as by the names in its certificate. */
function whyUnreachable(error: unknown, signal: AbortSignal): string {
  if (signal.aborted) return "did not answer in time";
  const text = error instanceof Error ? `${"code" in error ? error.code : ""} ${error.message}` : "";
  if (/ENOTFOUND|EAI_/.test(text)) return "has a name that does not resolve";
  if (/ECONNREFUSED/.test(text)) return "does not take connections";
  if (/CERT|SELF_SIGNED|UNABLE_TO_|certificate/i.test(text)) {
    return "has a certificate that is not trusted, not for that name or expired; for a private CA, set caSecretRef";
  }
  if (/SSL|TLS|EPROTO|corrupt message/i.test(text)) {
    return "does not speak HTTPS; an administrator can allow its host with keywake's --plain-http-registries";
  }
  return "cannot be reached";
}

/** Parses `WWW-Authenticate` into the parameters of each scheme. Schemes and names are in lower case. */
export function parseChallenges(header: string): Map<string, Map<string, string>> {
  const challenges = new Map<string, Map<string, string>>();
  let parameters: Map<string, string> | undefined;
  for (const [, word = "", quoted, bare] of header.matchAll(CHALLENGE_PART)) {
    const value = quoted?.replace(/\\(.)/g, "$1") ?? bare;
    if (value === undefined) challenges.set(word.toLowerCase(), parameters = new Map());
    else parameters?.set(word.toLowerCase(), value);
  }
  return challenges;
}
