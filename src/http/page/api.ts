import type { Ref } from "../../api/ref.ts";
import type { Description, Rotations } from "../../query/description_schema.ts";
import type { Status } from "../../query/schema.ts";
import type { Found } from "../../query/search.ts";
import type { Steered, Verb } from "../../rollout/steer.ts";
import type { Access } from "../page_operations.ts";
import { pathOf } from "./address.ts";

const REQUEST_TIMEOUT = 30_000;
/** How long the caller's rights are cached, since they cost several access reviews. Each route still checks them. */
const ACCESS_LIFETIME = 30_000;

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

type Query = Record<string, string | number | boolean | undefined>;

/** Paths are relative, so that the page works under a proxy's prefix. */
export function apiFor(token: string) {
  async function call<Reply>(method: string, path: string, query: Query = {}): Promise<Reply> {
    const given = Object.entries(query).flatMap(([name, value]) => value === undefined ? [] : [[name, `${value}`]]);
    const response = await fetch(`v1/${path}${given.length > 0 ? "?" : ""}${new URLSearchParams(given)}`, {
      method,
      headers: { authorization: `Bearer ${token}` },
      cache: "no-store",
      signal: AbortSignal.timeout(REQUEST_TIMEOUT),
    });
    if (response.ok) return await response.json();
    const body = await response.json().catch(() => undefined);
    throw new Failure(response.status, String(body?.error ?? `The answer was ${response.status}`));
  }

  const rights = new Map<string, { access: Access; until: number }>();
  async function access(ref?: Ref): Promise<Access> {
    const path = ref ? `access/${pathOf(ref)}` : "access";
    const known = rights.get(path);
    if (known && known.until > performance.now()) return known.access;
    const access = await call<Access>("GET", path);
    rights.set(path, { access, until: performance.now() + ACCESS_LIFETIME });
    return access;
  }

  return {
    access,
    status: (namespace?: string, members?: "all") => call<Status>("GET", "status", { fold: true, namespace, members }),
    rotations: (namespace?: string) => call<Rotations>("GET", "rotations", { namespace }),
    describe: (ref: Ref, members?: "all") => call<Description>("GET", `describe/${pathOf(ref)}`, { members }),
    search: (q: string, namespace: string | undefined, offset: number) =>
      call<Found>("GET", "search", { q, namespace, offset, expected: true }),
    trigger: (ref: Ref) => call<{ run?: Ref }>("POST", `trigger/${pathOf(ref)}`),
    steer: (ref: Ref, verb: Verb, version: string) =>
      call<Steered>("POST", `rollout/${pathOf(ref)}/${verb}`, { version }),
  };
}
