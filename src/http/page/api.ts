import type { Ref } from "../../api/ref.ts";
import type { Status, Trace } from "../../query/schema.ts";

const REQUEST_TIMEOUT = 30_000;
/** In a path, the namespace of a cluster-scoped object. */
const NO_NAMESPACE = "-";

/** A failed request. Its status is 0 if no response came. */
export class Failure extends Error {
  constructor(readonly status: number, message: string) {
    super(message);
  }

  static from(error: unknown): Failure {
    return error instanceof Failure ? error : new Failure(0, "keywake does not answer");
  }
}

export type Api = ReturnType<typeof apiFor>;

/** The only holder of the token. Paths are relative, so that the page works under a proxy's prefix. */
export function apiFor(token: string) {
  async function call<Reply>(method: string, path: string): Promise<Reply> {
    const response = await fetch(`v1/${path}`, {
      method,
      headers: { authorization: `Bearer ${token}` },
      cache: "no-store",
      signal: AbortSignal.timeout(REQUEST_TIMEOUT),
    });
    if (response.ok) return await response.json();
    const body = await response.json().catch(() => undefined);
    throw new Failure(response.status, String(body?.error ?? `The answer was ${response.status}`));
  }
  return {
    status: () => call<Status>("GET", "status?fold=true"),
    trace: (ref: Ref) => call<Trace>("GET", `trace/${pathOf(ref)}?fold=true`),
    search: (q: string) => call<{ objects: Ref[] }>("GET", `search?${new URLSearchParams({ q })}`),
    trigger: (ref: Ref) => call<unknown>("POST", `trigger/${pathOf(ref)}`),
  };
}

export function pathOf({ kind, namespace, name }: Ref): string {
  return [kind.toLowerCase(), namespace || NO_NAMESPACE, name].map(encodeURIComponent).join("/");
}

/** Parses `kind/namespace/name`, from the search box or the URL's fragment. */
export function refAt(path: string): Ref | undefined {
  const [kind, namespace, name, ...extra] = path.toLowerCase().split("/").map((part) => part.trim());
  // A browser resolves "." and "..", which would turn a link into a request for another path.
  const named = [kind, namespace, name].every((part) => /^[-a-z0-9]/.test(part ?? ""));
  if (!kind || !namespace || !name || !named || extra.length > 0) return undefined;
  return { kind, namespace: namespace === NO_NAMESPACE ? "" : namespace, name };
}
