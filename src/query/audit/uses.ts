import { posix } from "node:path";
import * as v from "valibot";
import { list, struct, text } from "../../api/kinds/fields.ts";
import { isRequired, READING_FIELDS, referencesOf } from "../../api/kinds/pod_template.ts";
import { type Id, idOf } from "../../model/workload/consumer.ts";

/**
 * One way in which a pod uses an object. The kubelet refreshes a `volume`, but not `env` or a `subPath`. A `mount` is
 * needed only to mount a volume, such as a storage driver's credentials, and no container sees it.
 */
export interface Use {
  id: Id;
  via: "env" | "subPath" | "volume" | "mount" | "pull";
  /** Absent for every key. */
  keys?: string[];
  /** The pod cannot start without the object, and is broken without one of `keys`. */
  required: boolean;
}

const named = v.nullish(v.object({ name: text }));
const Driver = v.nullish(
  v.object({ secretRef: named, nodePublishSecretRef: named, secretName: v.optional(v.string()) }),
);
const DRIVERS = ["azureFile", "cephfs", "cinder", "csi", "flexVolume", "iscsi", "rbd", "scaleIO", "storageos"] as const;

const { containers: { wrapped: Containers }, volumes: { wrapped: Volumes } } = READING_FIELDS;
const Container = v.object({
  ...Containers.item.entries,
  volumeMounts: list(v.object({ name: text, subPath: text, subPathExpr: text })),
});

export const PodSpecSchema = struct({
  containers: list(Container),
  initContainers: list(Container),
  volumes: list(v.object({ ...Volumes.item.entries, ...v.entriesFromList(DRIVERS, Driver) })),
  imagePullSecrets: list(v.object({ name: text })),
});

type Spec = v.InferOutput<typeof PodSpecSchema>;
type Volume = Spec["volumes"][number];
type Mount = Spec["containers"][number]["volumeMounts"][number];

/** Kubernetes and OpenShift put these into every namespace, and project them into every pod. */
export const EVERYWHERE: readonly Id[] = ["ConfigMap/kube-root-ca.crt", "ConfigMap/openshift-service-ca.crt"];

export function usesOf({ containers, initContainers, volumes, imagePullSecrets }: Spec): Use[] {
  const mounts = [...initContainers, ...containers].flatMap(({ volumeMounts }) => volumeMounts);
  return trimmed([
    ...referencesOf({ containers, initContainers, volumes: [] })
      .map((each): Use => ({ id: idOf(each), via: "env", keys: each.keys, required: isRequired(each) })),
    ...volumes.flatMap((volume) => {
      const own = mounts.filter(({ name }) => name === volume.name);
      // The kubelet skips a volume that nothing mounts.
      return own.length === 0 ? [] : [...filesOf(volume, own), ...loginsOf(volume)];
    }),
    ...imagePullSecrets.flatMap(({ name }) => byKubelet(name, "pull")),
  ].filter(({ id }) => !EVERYWHERE.includes(id)));
}

function byKubelet(name: string | undefined, via: "mount" | "pull"): Use[] {
  return name ? [{ id: idOf({ kind: "Secret", name }), via, keys: [], required: via === "mount" }] : [];
}

function loginsOf(volume: Volume): Use[] {
  return DRIVERS.flatMap((driver) => {
    const { secretRef, nodePublishSecretRef, secretName } = volume[driver] ?? {};
    return byKubelet((secretRef ?? nodePublishSecretRef)?.name ?? secretName, "mount");
  });
}

function filesOf({ secret, configMap, projected }: Volume, mounts: Mount[]): Use[] {
  const own = { secret: secret && { ...secret, name: secret.secretName }, configMap };
  const sources = [own, ...projected?.sources ?? []].flatMap(({ secret, configMap }) => [
    ...secret?.name ? [{ ...secret, kind: "Secret" }] : [],
    ...configMap?.name ? [{ ...configMap, kind: "ConfigMap" }] : [],
  ]);
  return sources.flatMap(({ kind, name, optional, items }) => {
    const use = (via: Use["via"], keys?: string[], required = !optional): Use => (
      { id: idOf({ kind, name }), via, keys, required }
    );
    const listed = items.length > 0 ? items.map(({ key }) => key) : undefined;
    return mounts.flatMap(({ subPath, subPathExpr }) => {
      const path = tidy(subPath);
      // The file that subPathExpr names is unknown. In a projected volume, so is the object that it comes from.
      if (subPathExpr) return [use(projected ? "volume" : "subPath", listed)];
      if (path === ".") return [use("volume", listed)];
      if (listed) {
        const shown = items.filter((item) => `${tidy(item.path)}/`.startsWith(`${path}/`)).map(({ key }) => key);
        return [use("subPath", shown), ...shown.length < listed.length ? [use("mount", listed)] : []];
      }
      if (path === "..data") return [use("subPath")];
      // If the key is missing, the pod finds an empty folder. In a projected volume, another source may supply the
      // file.
      return projected ? [use("mount", []), use("subPath", [path], false)] : [use("subPath", [path])];
    });
  });
}

/** Normalises a subPath. The whole volume is ".". */
function tidy(path: string): string {
  return posix.join(path, ".").replace(/^\.\.data\//, "");
}

/**
 * Copies a list to drop its spare capacity. V8 leaves room for 16 more items, which adds up over thousands of lists.
 */
export function trimmed<T>(list: T[]): T[] {
  return list.slice();
}

/** Whether a running container keeps the value that it started with, even after the object changes. */
export function isFixed({ via }: Use): boolean {
  return via === "env" || via === "subPath";
}

/** Those of an object's keys that these uses of it read. */
export function keysRead(uses: Use[], present: string[]): string[] {
  return present.filter((key) => uses.some(({ via, keys }) => via !== "mount" && (keys?.includes(key) ?? true)));
}
