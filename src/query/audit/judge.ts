import { SECRET } from "../../api/kinds/core.ts";
import { describe, keyOf, type Ref, refOf } from "../../api/ref.ts";
import { listSome } from "../../api/text.ts";
import type { Certificates } from "./certificates.ts";
import { type Content, lastWrite } from "./content.ts";
import { Inventory } from "./inventory.ts";
import { isBookkeeping } from "./keepers.ts";
import type { Lister } from "./lister.ts";
import { missingKeys, missingObject, stalePods, whyLeftBehind } from "./reader_findings.ts";
import type { Reader } from "./readers.ts";
import { optInCommand } from "./restarters.ts";
import { type Age, type Finding, timestampAt } from "./schema.ts";

/** Collects the findings about each Secret and ConfigMap as the list delivers it. */
export class Judge {
  readonly inventory = new Inventory();
  readonly ages: Age[] = [];
  readonly #findings: Finding[] = [];
  readonly #leftBehind = new Map<Ref, Finding>();
  readonly #undated: string[] = [];
  readonly #doubtful = new Set<string>();

  /**
   * `awaited` has the readers of each object. An object is removed when it arrives, so those that remain are missing.
   */
  constructor(private readonly awaited: Map<string, Reader[]>, private readonly certificates: Certificates) {}

  add(content: Content): void {
    const readers = this.awaited.get(keyOf(content.ref)) ?? [];
    this.awaited.delete(keyOf(content.ref));
    if (readers.length > 0) this.#judgeReaders(content, readers);
    if (isBookkeeping(content)) return;
    const digests = content.keys.map((key) => {
      const value = content.valueOf(key);
      const digest = this.inventory.digest(value);
      this.certificates.add(content, key, value, digest, readers);
      return digest;
    });
    this.inventory.add(content, digests);
  }

  finish(lister: Lister): Finding[] {
    const missing = [...this.awaited].flatMap(([key, readers]) => {
      const object = refOf(key);
      return lister.isComplete(object.kind, object.namespace)
        ? readers.flatMap((each) => missingObject(each, object))
        : [];
    });
    if (this.#undated.length > 0) {
      const message = `the last write to ${listSome(this.#undated)}: there are no managedFields to date it`;
      lister.notChecked.push({ affects: ["possibly-stale"], message });
    }
    if (this.certificates.unreadable.length > 0) {
      const message = `tls.crt of ${listSome(this.certificates.unreadable)}: it holds no whole certificate`;
      lister.notChecked.push({ affects: ["expiring"], message });
    }
    if (this.#doubtful.size > 0) {
      const message = `the restarts that ${listSome([...this.#doubtful])} asked for: ` +
        "it cannot be seen whether a keywake or Reloader runs";
      lister.notChecked.push({ affects: ["not-restarted"], message });
    }
    return [...this.#findings, ...missing, ...this.certificates.findings()];
  }

  #judgeReaders(content: Content, readers: Reader[]): void {
    const { ref, keys } = content;
    const write = lastWrite(content, keys);
    if (write === undefined) this.#undated.push(describe(ref));
    if (ref.kind === SECRET.kind) {
      const writtenAt = write && timestampAt(write.at);
      this.ages.push({ ...ref, writtenAt, manager: write?.manager, readers: readers.length });
    }
    for (const reader of readers) {
      this.#findings.push(...missingKeys(reader, content), ...stalePods(reader, content));
      const why = whyLeftBehind(reader, content);
      if (why === "unknown") this.#doubtful.add(describe(reader.ref));
      else if (why) this.#leaveBehind(reader.ref, ref, why);
    }
  }

  /** A workload has one finding for all the objects that the same cause applies to. */
  #leaveBehind(reader: Ref, object: Ref, { cause, optingInHelps }: { cause: string; optingInHelps?: boolean }): void {
    const earlier = this.#leftBehind.get(reader);
    if (earlier?.message === cause && !!earlier.fix === !!optingInHelps) {
      earlier.objects = earlier.objects.concat(object);
      return;
    }
    const fix = optingInHelps ? [optInCommand(reader)] : undefined;
    const finding: Finding = { type: "not-restarted", objects: [object], readers: [reader], message: cause, fix };
    this.#leftBehind.set(reader, finding);
    this.#findings.push(finding);
  }
}
