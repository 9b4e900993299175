import type { Kind } from "../../api/kind.ts";
import type { KubeObject } from "../../api/object.ts";
import { keyOf, type NamespacedName } from "../../api/ref.ts";
import { type Api, targetOf, type Write } from "../../kube/api.ts";
import type { Permit } from "../../kube/client.ts";
import { hasCode } from "../../kube/errors.ts";
import type { Clock } from "../../time.ts";
import type { Contents } from "../cache/contents.ts";
import { sizeOfValues, type Values } from "../cache/fingerprint.ts";
import type { Informers } from "../cache/informers.ts";
import { type Applier, type PlannedWrite, Stale } from "../result.ts";
import { LargeWrites } from "./large_writes.ts";

/** A deletion makes room in a quota that is exactly used up, but not in one that is overdrawn. */
const JUST_FULL = /exceeded quota: .*, used: (\S+), limited: \1$/;
/** Writes of this size take turns. Smaller ones never wait for them. */
const LARGE = 64 << 10;

/** Sends planned writes, and caches their results at once. */
export class Writer implements Applier {
  readonly #large: LargeWrites;

  constructor(
    private readonly api: Api,
    private readonly informers: Informers,
    private readonly contents: Contents,
    clock: Clock,
    readonly dryRun: boolean,
  ) {
    this.#large = new LargeWrites(clock);
  }

  values(kind: Kind, object: KubeObject): Promise<Values> {
    return this.contents.values(kind, object);
  }

  async read(kind: Kind, { namespace, name }: NamespacedName): Promise<unknown> {
    const whole = await this.api.get(kind, namespace, name, { whole: true });
    if (whole === undefined) throw new Stale();
    return whole;
  }

  /** Throws `Stale` if the object is no longer as it was when the write was planned. */
  async write(write: PlannedWrite, permit: Permit): Promise<void> {
    const { namespace, name } = targetOf(write);
    try {
      if ("dryRun" in write && write.dryRun) return await this.#checkAdmission(write, permit);
      const sent = this.#send(write, permit);
      const key = keyOf({ kind: write.kind.kind, namespace, name });
      await (write.content === undefined ? sent : this.contents.written(key, write.content, sent));
    } catch (error) {
      if (write.mayExist && hasCode(error, 409)) return;
      if (!hasCode(error, 404, 409) && !(hasCode(error, 403) && error.causes.includes("NamespaceTerminating"))) {
        throw error;
      }
      await this.reread([write]);
      throw new Stale(undefined, { cause: error });
    }
  }

  /** Reads the objects of writes that conflicted or got no answer. */
  async reread(writes: PlannedWrite[]): Promise<void> {
    await Promise.all(writes.flatMap((write) => {
      const { namespace, name } = targetOf(write);
      return this.informers.holding(write.kind).map((informer) => informer.refresh(namespace, name));
    }));
  }

  async #send(write: Write, permit: Permit): Promise<KubeObject | undefined> {
    const reply = await this.#request(write, permit);
    // The reply to an eviction is a Status, so only a read shows the pod terminating ahead of the watch.
    if (write.verb === "evict") return void await this.reread([write]);
    const informers = this.informers.holding(write.kind);
    if (write.verb !== "delete") return informers.map((informer) => informer.assume(reply))[0];
    for (const informer of informers) informer.forget(write.preconditions);
  }

  #request(write: Write, permit: Permit): Promise<unknown> {
    const size = sizeOfValues(write.verb === "create" ? write.body : write.verb === "patch" ? write.patch : {});
    const send = () => this.api.write(write, permit);
    return size < LARGE ? send() : this.#large.run(targetOf(write).namespace, size, send);
  }

  /** A dry run: would the write be admitted? For a create, once the existing object of that name is deleted. */
  async #checkAdmission(write: Write, permit: Permit): Promise<void> {
    await this.#request(write, permit).catch((error) => {
      // Admission runs before the name is checked.
      if (!hasCode(error, 409) && !(hasCode(error, 403) && JUST_FULL.test(error.message))) throw error;
    });
  }
}
