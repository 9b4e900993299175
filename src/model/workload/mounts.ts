// A SecretProviderClass holds no values. The versions that the driver last fetched for any pod stand in for them.
import type { Rotation } from "../../api/annotations/rotation.ts";
import { SECRET } from "../../api/kinds/core.ts";
import { isClassId, MOUNT_STATUS, type MountStatus, PROVIDER_CLASS, type ProviderClass } from "../../api/kinds/csi.ts";
import { POD, type Pod } from "../../api/kinds/pods.ts";
import { isNewer, type KubeObject, sameStrings } from "../../api/object.ts";
import { namespacedName, type Ref, refTo } from "../../api/ref.ts";
import { type Fingerprint, sameEntries } from "../../runtime/cache/fingerprint.ts";
import type { Informer } from "../../runtime/cache/informer.ts";
import type { Index } from "../../runtime/cache/store.ts";
import { type Caches, perCaches } from "../../runtime/reconciler.ts";
import { blocked, type Condition, pending } from "../../runtime/result.ts";
import type { Link } from "../lineage.ts";
import { refIn } from "./consumer.ts";

/** The driver's label on the Secrets that it syncs. */
const MANAGED = "secrets-store.csi.k8s.io/managed";

/** The combined SecretProviderClassPodStatuses of one class. Times are epoch seconds on the API server's clock. */
export interface Report {
  /** The versions in the status that was written last. */
  content: Fingerprint;
  /** The statuses that have those versions, and all the others. */
  agreeing: MountStatus[];
  differing: MountStatus[];
  /** When the first and the last of the statuses that remain reported those versions. */
  firstAt: number;
  lastAt: number;
  /** The versions that this process saw before those. */
  previous?: Fingerprint;
}

export function contentOf({ versions, writer }: Pick<MountStatus, "versions" | "writer">): Fingerprint {
  const entries = Object.entries(versions).map(([id, digest]) => [id, { field: "data", digest }] as const);
  return { immutable: false, entries: new Map(entries), writer };
}

export const NO_VERSIONS = contentOf({ versions: {} });

/** Each write follows a fetch from the provider, so the last one has the newest versions. */
export function reportOf(statuses: MountStatus[]): Report | undefined {
  const isLater = (a: MountStatus, b: MountStatus) =>
    a.writtenAt === b.writtenAt
      ? isNewer(a.metadata.resourceVersion, b.metadata.resourceVersion)
      : a.writtenAt > b.writtenAt;
  if (statuses.length === 0) return undefined;
  const last = statuses.reduce((a, b) => isLater(b, a) ? b : a);
  const { agreeing = [], differing = [] } = Object.groupBy(
    statuses,
    ({ versions }) => sameStrings(versions, last.versions) ? "agreeing" : "differing",
  );
  // If versions return after others, they date from their return.
  const othersUntil = differing.reduce((latest, { writtenAt }) => Math.max(latest, writtenAt), 0);
  const firstAt = agreeing.filter(({ writtenAt }) => writtenAt >= othersUntil)
    .reduce((first, { writtenAt }) => Math.min(first, writtenAt), last.writtenAt);
  return { content: contentOf(last), agreeing, differing, firstAt, lastAt: last.writtenAt };
}

/** Whether the statuses that showed a recorded rotation are gone, and only older ones are left. */
export function hasReceded(lastAt: number, latest: Rotation | undefined): boolean {
  return latest !== undefined && latest.writtenAt > lastAt;
}

/** The caches of classes and of their pods' statuses. A status counts only for a class in its own namespace. */
export class Mounts {
  readonly classes: Informer<ProviderClass>;
  readonly statuses: Informer<MountStatus>;
  readonly #secrets: Informer;
  readonly #pods: Informer<Pod>;
  readonly #classesSyncing: Index<ProviderClass>;
  readonly #statusesOf: Index<MountStatus>;
  /** The last report of each class. An outdated one is kept, since it gives the next report its `previous`. */
  readonly #reports = new Map<string, { report: Report; isOutdated: boolean }>();

  constructor({ informers }: Caches) {
    [this.classes, this.statuses] = [informers.of(PROVIDER_CLASS), informers.of(MOUNT_STATUS)];
    this.#secrets = informers.of(SECRET);
    this.#classesSyncing = this.classes.store.index(({ metadata: { namespace }, syncs }) =>
      [...new Set(syncs)].map((name) => namespacedName({ namespace, name }))
    );
    this.#statusesOf = this.statuses.store.index((status) => [namespacedName(classOf(status))]);
    const outdate = (ref: Ref) => {
      const known = this.#reports.get(namespacedName(ref));
      if (known) known.isOutdated = true;
    };
    this.statuses.store.subscribe((...versions) => versions.forEach((status) => status && outdate(classOf(status))));
    this.#pods = informers.of(POD);
    this.#pods.store.subscribe((_, after) => after && endedMounts(after).forEach(outdate));
    this.classes.store.subscribe((before, after) => {
      if (before && !after) this.#reports.delete(namespacedName(before.metadata));
    });
  }

  /** Absent if the class does not exist, if no pod has mounted it, and while its statuses cannot be seen. */
  report(ref: Ref): Report | undefined {
    if (this.unseen(ref.namespace) || !this.classes.get(ref.namespace, ref.name)) return undefined;
    const key = namespacedName(ref);
    const known = this.#reports.get(key);
    if (known && !known.isOutdated) return known.report;
    const report = reportOf(this.#statusesOf(key));
    if (report === undefined) return undefined;
    // The driver neither polls for a pod that has ended nor deletes its status.
    report.differing = report.differing.filter(({ podName }) => !this.#pods.get(ref.namespace, podName)?.ended);
    const { content, previous } = known?.report ?? {};
    Object.assign(
      report,
      content && sameEntries(content, report.content) ? { content, previous } : { previous: content },
    );
    this.#reports.set(key, { report, isOutdated: false });
    return report;
  }

  /** The Secrets that the driver has made from a class. */
  syncedFrom({ namespace, name }: Ref): Link[] {
    return (this.classes.get(namespace, name)?.syncs ?? []).flatMap((each) => this.#secrets.get(namespace, each) ?? [])
      .filter(({ metadata }) => metadata.labels[MANAGED] === "true")
      .map((object) => ({ ref: refTo(SECRET.kind, object), object }));
  }

  /** The classes that name an object as one to sync. */
  syncing(ref: Ref): Ref[] {
    const classes = ref.kind === SECRET.kind ? this.#classesSyncing(namespacedName(ref)) : [];
    return classes.map((each) => refTo(PROVIDER_CLASS.kind, each));
  }

  /** Why the classes of a namespace or their statuses cannot be read, if so. */
  unseen(namespace: string): Condition | undefined {
    const informer = [this.classes, this.statuses].find((each) => !each.inScope(namespace));
    if (informer === undefined) return undefined;
    const { plural } = informer.kind;
    if (!informer.hasSynced) return pending("Syncing", `keywake is reading ${plural}`);
    const cause = informer.unserved
      ? "the cluster does not serve them; install the Secrets Store CSI driver"
      : `it cannot read them; grant it get, list and watch on them in ${namespace}`;
    return blocked("MountsUnseen", `keywake needs ${plural} to tell which versions pods have, but ${cause}`);
  }
}

export function classOf({ metadata: { namespace }, className }: MountStatus): Ref {
  return refTo(PROVIDER_CLASS.kind, { metadata: { namespace, name: className } });
}

/** The classes that a pod mounted, if it has ended. */
export function endedMounts({ ended, mounted, metadata }: Pod): Ref[] {
  return ended ? mounted.filter(isClassId).map((id) => refIn(metadata.namespace, id)) : [];
}

/** Absent without `--csi`, so that nothing of the driver's is looked for or watched. */
export const mountsOf = perCaches((caches) =>
  caches.settings.csi && caches.settings.controllers.includes("workload") ? new Mounts(caches) : undefined
);

/** The second in which an object's present values came. Absent if that is not known. */
export function valuesWrittenAt(caches: Caches, ref: Ref, object: KubeObject | undefined): number | undefined {
  return ref.kind === PROVIDER_CLASS.kind ? mountsOf(caches)?.report(ref)?.firstAt : object?.writtenAt;
}
