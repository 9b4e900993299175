/** @import { Ref } from "../../api/ref.ts" */

const PATIENCE = 30_000;
/** In a path, the namespace of a cluster-scoped object. */
const NO_NAMESPACE = "-";

/** An answer other than success. Its status is 0 if none came. */
export class Failure extends Error {
  /**
   * @param {number} status
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }

  /** @param {unknown} error */
  static from(error) {
    return error instanceof Failure ? error : new Failure(0, "keywake does not answer");
  }
}

/** The only holder of the token. Paths are relative, so that the page works under a proxy's prefix. */
export class Api {
  #token;

  /** @param {string} token */
  constructor(token) {
    this.#token = token;
  }

  /** @returns {Promise<import("../../query/schema.ts").Status>} */
  status() {
    return this.#call("GET", "status?fold=true");
  }

  /**
   * @param {Ref} ref
   * @returns {Promise<import("../../query/schema.ts").Trace>}
   */
  trace(ref) {
    return this.#call("GET", `trace/${pathOf(ref)}?fold=true`);
  }

  /**
   * @param {string} text
   * @returns {Promise<{ objects: Ref[] }>}
   */
  search(text) {
    return this.#call("GET", `search?${new URLSearchParams({ q: text })}`);
  }

  /** @param {Ref} ref */
  async trigger(ref) {
    await this.#call("POST", `trigger/${pathOf(ref)}`);
  }

  /**
   * @param {string} method
   * @param {string} path
   */
  async #call(method, path) {
    const response = await fetch(`v1/${path}`, {
      method,
      headers: { authorization: `Bearer ${this.#token}` },
      cache: "no-store",
      signal: AbortSignal.timeout(PATIENCE),
    });
    if (response.ok) return await response.json();
    const body = await response.json().catch(() => undefined);
    throw new Failure(response.status, String(body?.error ?? `The answer was ${response.status}`));
  }
}

/** @param {Ref} ref */
export function pathOf({ kind, namespace, name }) {
  return [kind.toLowerCase(), namespace || NO_NAMESPACE, name].map(encodeURIComponent).join("/");
}

/**
 * Reads `kind/namespace/name`, as typed or as it stands in the address.
 * @param {string} path
 * @returns {Ref | undefined}
 */
export function refAt(path) {
  const [kind, namespace, name, ...extra] = path.toLowerCase().split("/").map((part) => part.trim());
  // A browser resolves "." and "..", which would turn a link into a request for another path.
  const named = [kind, namespace, name].every((part) => /^[-a-z0-9]/.test(part ?? ""));
  if (!kind || !namespace || !name || !named || extra.length > 0) return undefined;
  return { kind, namespace: namespace === NO_NAMESPACE ? "" : namespace, name };
}
