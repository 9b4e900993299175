import * as v from "valibot";
import { INJECT_LABEL } from "../api/annotations/pull_secret.ts";
import { NAMESPACE, SECRET } from "../api/kinds/core.ts";
import type { Metadata } from "../api/object.ts";
import { sameRef } from "../api/ref.ts";
import { serves } from "../api/settings.ts";
import { type AttachPolicy, declaredPolicy, effectivePolicy, policiesIn, wantedBy } from "../model/attach.ts";
import { lineageOf } from "../model/lineage.ts";
import { assign } from "../model/mirror/assign.ts";
import { mirrorCacheOf } from "../model/mirror/cache.ts";
import { copyIn } from "../model/mirror/policy.ts";
import type { Caches } from "../runtime/reconciler.ts";
import type { AdmissionRequest, AdmissionResult } from "./review.ts";

const MIRROR_POD = "kubernetes.io/config.mirror";

const PodSchema = v.object({
  metadata: v.object({ annotations: v.nullish(v.record(v.string(), v.string()), {}) }),
  spec: v.object({
    serviceAccountName: v.optional(v.string(), "default"),
    imagePullSecrets: v.nullish(v.array(v.object({ name: v.optional(v.string()) })), []),
  }),
});

/** Gives a new Pod the pull Secrets that its ServiceAccount has, or is about to get, from keywake. */
export async function inject(request: AdmissionRequest, caches: Caches): Promise<AdmissionResult> {
  const pod = v.safeParse(PodSchema, request.object);
  // The API server refuses a static Pod's mirror that names a Secret.
  if (!pod.success || MIRROR_POD in pod.output.metadata.annotations) return {};
  const namespace = await optedIn(caches, request.namespace);
  if (namespace === undefined) return {};

  const { serviceAccountName, imagePullSecrets } = pod.output.spec;
  // Expected copies are read before existing ones, so that a copy which is created in between is not missed.
  const policies = new Map([...await expectedCopies(caches, namespace), ...await policiesIn(caches, namespace)]);
  const added = wantedBy(serviceAccountName, policies)
    .filter((secret) => !imagePullSecrets.some(({ name }) => name === secret));
  if (added.length === 0) return {};
  const value = [...imagePullSecrets, ...added.map((name) => ({ name }))];
  return { patch: [{ op: "add", path: "/spec/imagePullSecrets", value }] };
}

async function optedIn(caches: Caches, name: string): Promise<Metadata | undefined> {
  const namespaces = caches.informers.of(NAMESPACE);
  if (!serves(caches.settings, name) || !namespaces.inScope(name)) return undefined;
  const cached = () => {
    const namespace = lineageOf(caches).namespace(name);
    return namespace?.labels[INJECT_LABEL] === "true" ? namespace : undefined;
  };
  // The Pod can arrive before the watch event of its Namespace.
  if (cached() === undefined) await namespaces.refresh("", name);
  return cached();
}

/**
 * The copies that the mirror controller has yet to create. A Pod can name one early, as the kubelet retries its pull.
 */
async function expectedCopies(caches: Caches, namespace: Metadata): Promise<Map<string, AttachPolicy>> {
  const policies = new Map<string, AttachPolicy>();
  if (!caches.settings.controllers.includes("mirror")) return policies;
  const cache = mirrorCacheOf(caches);
  for (const source of cache.pushers(SECRET.kind)) {
    const copy = copyIn(namespace.name, source);
    if (cache.find(copy) || declaredPolicy(caches, source.ref, namespace).do !== "attach") continue;
    const { task } = assign(cache.target(copy));
    if (task.do !== "sync" || !sameRef(task.source.ref, source.ref)) continue;
    policies.set(copy.name, await effectivePolicy(caches, source.object, namespace));
  }
  return policies;
}
