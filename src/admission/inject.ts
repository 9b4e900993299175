import * as v from "valibot";
import { INJECT_LABEL } from "../api/annotations/pull_secret.ts";
import { NAMESPACE, SECRET } from "../api/kinds/core.ts";
import type { Metadata } from "../api/object.ts";
import { sameRef } from "../api/ref.ts";
import { serves } from "../api/settings.ts";
import { assign } from "../model/mirror/assign.ts";
import { type CachedWorld, mirrorCacheOf } from "../model/mirror/cache.ts";
import { wantedBy } from "../controllers/pull_secret/decide.ts";
import type { Wish } from "../model/attach/policy.ts";
import { Wishes } from "../model/attach/cache.ts";
import type { Caches } from "../runtime/reconciler.ts";
import type { AdmissionRequest, Ruling } from "./review.ts";

const MIRROR_POD = "kubernetes.io/config.mirror";

const PodSchema = v.object({
  metadata: v.object({ annotations: v.nullish(v.record(v.string(), v.string()), {}) }),
  spec: v.object({
    serviceAccountName: v.optional(v.string(), "default"),
    imagePullSecrets: v.nullish(v.array(v.object({ name: v.optional(v.string()) })), []),
  }),
});

/** Gives a new Pod the pull Secrets that its ServiceAccount has, or is about to get, from keywake. */
export class Injector {
  readonly #wishes: Wishes;
  readonly #world: CachedWorld;

  constructor(private readonly caches: Caches) {
    this.#wishes = new Wishes(caches);
    this.#world = mirrorCacheOf(caches);
  }

  async review({ namespace: name, object }: AdmissionRequest): Promise<Ruling> {
    const pod = v.safeParse(PodSchema, object);
    // A static Pod's mirror may name no Secret.
    if (!pod.success || MIRROR_POD in pod.output.metadata.annotations) return {};
    const namespace = await this.#optedIn(name);
    if (namespace === undefined) return {};

    const { serviceAccountName, imagePullSecrets } = pod.output.spec;
    // In this order, so that a copy which arrives in between is found by one or the other.
    const wishes = new Map([...await this.#expected(namespace), ...await this.#wishes.within(namespace)]);
    const added = wantedBy(serviceAccountName, wishes)
      .filter((secret) => !imagePullSecrets.some(({ name }) => name === secret));
    if (added.length === 0) return {};
    const value = [...imagePullSecrets, ...added.map((name) => ({ name }))];
    return { patch: [{ op: "add", path: "/spec/imagePullSecrets", value }] };
  }

  async #optedIn(name: string): Promise<Metadata | undefined> {
    const { settings, informers } = this.caches;
    const namespaces = informers.of(NAMESPACE);
    if (!serves(settings, name) || !namespaces.inScope(name)) return undefined;
    const cached = () => {
      const metadata = namespaces.get("", name)?.metadata;
      return metadata?.labels[INJECT_LABEL] === "true" ? metadata : undefined;
    };
    // The Pod can arrive before the news of its namespace.
    if (cached() === undefined) await namespaces.refresh("", name);
    return cached();
  }

  /** The copies that the mirror controller has yet to make. The kubelet looks for a pull Secret again at each try. */
  async #expected(namespace: Metadata): Promise<Map<string, Wish>> {
    const wishes = new Map<string, Wish>();
    if (!this.caches.settings.controllers.includes("mirror")) return wishes;
    for (const { ref, object, policy } of this.#world.pushers(SECRET.kind)) {
      const target = { kind: SECRET.kind, namespace: namespace.name, name: policy.shape.name ?? ref.name };
      if (this.#world.find(target) || this.#wishes.asked(ref, namespace).do !== "attach") continue;
      const { task } = assign(this.#world, target);
      if (task.do !== "fill" || !sameRef(task.source.ref, ref)) continue;
      wishes.set(target.name, await this.#wishes.of(object, namespace));
    }
    return wishes;
  }
}
