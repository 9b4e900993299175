import * as v from "valibot";
import { list, struct, text } from "../../api/kinds/fields.ts";
import { isRequired, READING_FIELDS, type Reference, referencesOf } from "../../api/kinds/pod_template.ts";
import { type Id, idOf } from "../../model/workload/consumer.ts";

/** One way in which a pod gets at an object. The kubelet refreshes a `volume`, and neither `env` nor a `subPath`. */
export interface Use {
  id: Id;
  via: "env" | "subPath" | "volume" | "pull";
  /** Absent for every key. */
  keys?: string[];
  /** The pod cannot start without the object, or without one of `keys`. */
  required: boolean;
}

export const PodSpecSchema = struct({ ...READING_FIELDS, imagePullSecrets: list(v.object({ name: text })) });

type Spec = v.InferOutput<typeof PodSpecSchema>;

/** Kubernetes and OpenShift put these into every namespace, and project them into every pod. */
export const EVERYWHERE: readonly Id[] = ["ConfigMap/kube-root-ca.crt", "ConfigMap/openshift-service-ca.crt"];

export function usesOf({ containers, initContainers, volumes, imagePullSecrets }: Spec): Use[] {
  const all = [...initContainers, ...containers];
  const through = (via: Use["via"], references: Reference[]) =>
    references.map((each): Use => ({ id: idOf(each), via, keys: each.keys, required: isRequired(each) }));
  const mounted = (bySubPath: boolean) => {
    const volumeMounts = all.flatMap((each) => each.volumeMounts).filter(({ subPath }) => !!subPath === bySubPath);
    return referencesOf({ containers: [{ env: [], envFrom: [], volumeMounts }], initContainers: [], volumes })
      .filter(({ unmounted }) => !unmounted);
  };
  const pulls = imagePullSecrets.filter(({ name }) => name !== "")
    .map(({ name }): Reference => ({ kind: "Secret", name, keys: [], optional: true }));
  return trimmed([
    ...through("env", referencesOf({ containers, initContainers, volumes: [] })),
    ...through("subPath", mounted(true)),
    ...through("volume", mounted(false)),
    ...through("pull", pulls),
  ].filter(({ id }) => !EVERYWHERE.includes(id)));
}

/** A list that grew by `push` or `filter` has room for 16 more. Its copy has none, which counts if thousands are kept. */
export function trimmed<T>(list: T[]): T[] {
  return list.slice();
}

/** A running container keeps what it got in this way, whatever becomes of the object. */
export function isFixed({ via }: Use): boolean {
  return via === "env" || via === "subPath";
}

/** Those of an object's keys that these uses of it read. */
export function keysRead(uses: Use[], present: string[]): string[] {
  return present.filter((key) => uses.some(({ keys }) => keys?.includes(key) ?? true));
}
