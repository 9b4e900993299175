// What each address shows.
import { namespacedName } from "../../api/ref.ts";
import type { Description, Rotations } from "../../query/description_schema.ts";
import type { Staleness, Status } from "../../query/schema.ts";
import type { Access } from "../page_operations.ts";
import type { Address } from "./address.ts";
import { type Api, Failure } from "./api.ts";
import type { Visit } from "./visit.ts";
import { recall, remember } from "./session.ts";

export interface OverviewData {
  status: Status;
  rotations: Rotations["rotations"];
}

export interface ObjectData {
  description: Description;
  verbs: Access["verbs"];
  /** keywake's clock minus `performance.now()`. The browser's own date may be wrong by hours. */
  clockOffset: number;
}

/** Exactly one of `overview`, `object` and `notice` is set. */
export interface Answer {
  access: Access;
  overview?: OverviewData;
  object?: ObjectData;
  notice?: { title: string; lines: string[]; asksNamespace?: boolean };
  /** Set while keywake answers, but cannot reach the API server. */
  stale?: Staleness;
}

const FORMS = "An address is #/kind/namespace/name, such as #/secret/platform/db, or #/namespace/shop.";
const NOT_EVERYTHING = "This token may not see the whole cluster. Name a namespace in which it has a Role, or type " +
  "kind/namespace/name in the search box.";

/** For a caller who may not see everything: the last namespace that it could see, or else its own. */
export function homeOf({ verbs, namespace }: Access): string | undefined {
  return verbs.includes("trace") ? undefined : recall("namespace") ?? namespace;
}

export async function load(api: Api, { ref, unknown, ...address }: Address, { lists }: Visit): Promise<Answer> {
  const access = await api.access();
  if (unknown) return { access, notice: { title: `Nothing is at ${unknown}`, lines: [FORMS] } };
  const members = [...lists.values()].some(({ shown, filter }) => shown || filter) ? "all" : undefined;
  const namespace = address.namespace ?? homeOf(access);
  try {
    if (ref) {
      const { verbs } = await api.access(ref);
      const description = await api.describe(ref, members);
      const clockOffset = Date.parse(description.now) - performance.now();
      return { access, object: { description, verbs, clockOffset }, stale: description.stale };
    }
    const [status, { rotations, stale }] = await Promise.all([
      api.status(namespace, members),
      api.rotations(namespace),
    ]);
    if (namespace !== undefined) remember("namespace", namespace);
    return { access, overview: { status, rotations }, stale: status.stale ?? stale };
  } catch (error) {
    if (!(error instanceof Failure) || ![400, 403, 404].includes(error.status)) throw error;
    const notice = ref
      ? { title: `Cannot trace ${ref.kind} ${namespacedName(ref)}`, lines: [error.message] }
      : address.namespace
      ? { title: `Cannot show the namespace ${namespace}`, lines: [error.message], asksNamespace: true }
      : { title: "Choose a namespace", lines: [NOT_EVERYTHING, error.message], asksNamespace: true };
    return { access, notice };
  }
}
