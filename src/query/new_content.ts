import { isDeepStrictEqual } from "node:util";
import { type Kind, transform } from "../api/kind.ts";
import { isAccessKind } from "../api/kinds/access.ts";
import { isClass, MOUNT_STATUS, type MountStatus } from "../api/kinds/csi.ts";
import { isNewer, type KubeObject } from "../api/object.ts";
import type { Ref } from "../api/ref.ts";
import { ignoring } from "../kube/errors.ts";
import { adapterFor } from "../model/mirror/access/adapters.ts";
import { mountsOf, reportOf } from "../model/workload/mounts.ts";
import { type Fingerprint, parseContent, sameEntries } from "../runtime/cache/fingerprint.ts";
import type { Manager } from "../runtime/manager.ts";
import { holdsData } from "./items.ts";

/** Tells whether an object's content has changed since a version. An edit of metadata alone does not count. */
export class NewContent {
  /** The object's content at that version. */
  #old?: Fingerprint;
  /** The same for a Role, RoleBinding or ServiceAccount, which is cached whole. */
  #oldObject?: KubeObject;
  #refreshed = false;
  #askedServer = false;

  constructor(private readonly manager: Manager, private readonly ref: Ref, private readonly version: string) {}

  async hasArrived(): Promise<boolean> {
    const { manager: { informers, contents, api }, ref, version } = this;
    if (isClass(ref)) return await this.#haveVersionsArrived();
    // Refresh first, since a lagging cache may hold content from before that version.
    if (!this.#refreshed) await this.manager.refresh(ref);
    this.#refreshed = true;
    const [object, kind] = [informers.find(ref), informers.named(ref.kind)?.kind];
    if (!object || !kind) return false;
    const moved = isNewer(object.metadata.resourceVersion, version);
    if (isAccessKind(ref)) return await this.#hasOtherFields(kind, object, moved);
    if (!holdsData(ref)) return moved;
    const current = await contents.fingerprint(kind, object);
    if (!moved) {
      // The object is still at that version. Remember its content, since the API server keeps old versions for minutes
      // only.
      this.#old = current;
      return false;
    }
    if (!this.#askedServer) {
      const raw = await api.getAt(kind, ref.namespace, ref.name, version);
      if (raw !== undefined) this.#old = parseContent(raw).fingerprint;
      this.#askedServer = true;
    }
    return this.#old === undefined || !sameEntries(this.#old, current);
  }

  async #hasOtherFields(kind: Kind, object: KubeObject, moved: boolean): Promise<boolean> {
    const { manager: { api }, ref, version } = this;
    if (!moved) this.#oldObject = object;
    else if (!this.#askedServer) {
      const raw = await api.getAt(kind, ref.namespace, ref.name, version);
      if (raw !== undefined) this.#oldObject = transform(kind, raw);
      this.#askedServer = true;
    }
    const { content } = adapterFor(ref);
    return this.#oldObject === undefined || !isDeepStrictEqual(content(this.#oldObject), content(object));
  }

  /**
   * For a SecretProviderClass, compares its pod statuses with those at that version, since the class itself holds no
   * content. If the API server has compacted that version, only a change during the wait counts.
   */
  async #haveVersionsArrived(): Promise<boolean> {
    const { manager, ref: { namespace, name }, ref, version: at } = this;
    const mounts = mountsOf(manager);
    if (mounts === undefined || mounts.unseen(namespace)) return false;
    if (!this.#askedServer) {
      const then: MountStatus[] = [];
      // Users may pass the class's own resourceVersion, as they would a Secret's. That may predate many changes, so
      // ignore it.
      const isOwn = mounts.classes.get(namespace, name)?.metadata.resourceVersion === at;
      const listed = isOwn ? undefined : await manager.api.list(
        MOUNT_STATUS,
        { namespace, at },
        (raw) => then.push(transform(MOUNT_STATUS, raw)),
      )
        .catch(ignoring(410));
      // Relist, since a lagging cache may hold statuses from before that version.
      await mounts.statuses.relist();
      if (listed !== undefined) this.#old = reportOf(then.filter(({ className }) => className === name))?.content;
      this.#askedServer = true;
    }
    const current = mounts.report(ref)?.content;
    this.#old ??= current;
    return current !== undefined && this.#old !== undefined && !sameEntries(this.#old, current);
  }
}
