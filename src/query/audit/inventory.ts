// What the audit remembers of each Secret and ConfigMap until all are read. It is compact, since there may be 50,000.
import { createHash, randomBytes } from "node:crypto";
import { FROM_CERTIFICATE } from "../../api/annotations/certificate.ts";
import { MIRROR_FIELDS } from "../../api/annotations/mirror.ts";
import { readAnnotations } from "../../api/annotations/read.ts";
import type { NameFilter } from "../../api/names.ts";
import type { NamespacedName, Ref } from "../../api/ref.ts";
import { FOREIGN_DIALECTS } from "../../api/settings.ts";
import { hasIssue, NO_POLICY, parsePolicy, type Policy } from "../../model/mirror/policy.ts";
import { type Content, lastWrite } from "./content.ts";
import { type Keeper, keeperOf } from "./keepers.ts";

/** In bytes. Shorter values, such as "postgres" or "production", are equal by chance. */
const SHORTEST_VALUE = 12;
/**
 * A digest has three parts: one character that says whether the value is long, 66 bits of a keyed SHA-256 of the "core"
 * (the value without the white space that pasting adds), and 24 bits of one of the exact value.
 */
const [DIGEST_LENGTH, CORE_LENGTH] = [16, 12];
const [SHORT, LONG] = ["-", "+"];

const ALL_DIALECTS = new Set(FOREIGN_DIALECTS);

/** What an object's annotations already say about mirroring. */
interface Sharing {
  /** The source that the object is mirrored from. */
  source?: NamespacedName;
  /** The object pushes copies, or lets others pull. */
  isSource: boolean;
  keys?: NameFilter;
  allowPull?: NameFilter;
  /** Adding an annotation would not work: the object's annotations are invalid, or are managed by a Certificate. */
  isClosed: boolean;
}

export interface Held extends Ref {
  /** Sorted. */
  keys: readonly string[];
  /** One for each key, joined. */
  digests: string;
  keeper: Keeper;
  immutable: boolean;
  writtenAt: number;
  sharing?: Sharing;
}

export function digestAt({ digests }: Held, index: number): string {
  return digests.slice(index * DIGEST_LENGTH, (index + 1) * DIGEST_LENGTH);
}

/** Empty if the object lacks the key. */
export function digestOf(held: Held, key: string): string {
  return held.keys.includes(key) ? digestAt(held, held.keys.indexOf(key)) : "";
}

export function coreOf(digest: string): string {
  return digest.slice(0, CORE_LENGTH);
}

export function isLong(digest: string): boolean {
  return digest.startsWith(LONG);
}

export class Inventory {
  readonly held: Held[] = [];
  /** The hash key never leaves the process, so nobody can test a guess against a digest. */
  readonly #key = randomBytes(32);
  readonly #keyLists = new Map<string, string[]>();
  #namespace = "";

  /** A keyed hash, not an HMAC. An HMAC takes twice the memory, and these digests are never shown. */
  digest(value: string): string {
    const hashOf = (text: string) => createHash("sha256").update(this.#key).update(text).digest("base64");
    const core = value.trim().replaceAll("\r\n", "\n");
    const hash = hashOf(core);
    const rest = (core === value ? hash : hashOf(value)).slice(CORE_LENGTH, DIGEST_LENGTH);
    // `join` copies, where `+` would keep the whole hash in memory.
    return [core.length < SHORTEST_VALUE ? SHORT : LONG, hash.slice(1, CORE_LENGTH), rest].join("");
  }

  /** `digests` are in the order of the keys. */
  add(content: Content, digests: string[]): void {
    const { ref: { kind, namespace, name }, object: { metadata }, immutable } = content;
    const policy = parsePolicy(metadata, ALL_DIALECTS, kind);
    if (policy === NO_POLICY && !digests.some(isLong)) return;
    // Lists come in the order of namespaces, so neighbours can share one string.
    if (namespace !== this.#namespace) this.#namespace = namespace;
    const keys = this.#keyLists.get(content.keys.join()) ?? content.keys;
    this.#keyLists.set(keys.join(), keys);
    this.held.push({
      kind,
      namespace: this.#namespace,
      name,
      keys,
      digests: digests.join(""),
      keeper: keeperOf(content, policy),
      immutable,
      writtenAt: lastWrite(content, content.keys)?.at ?? content.createdAt,
      sharing: policy === NO_POLICY ? undefined : sharingOf(content, policy),
    });
  }
}

function sharingOf({ object: { metadata: { annotations } } }: Content, policy: Policy): Sharing {
  return {
    source: (policy.pull ?? policy.origin)?.source,
    isSource: policy.pushes.length + policy.grants.length > 0,
    keys: policy.copies.keys,
    allowPull: readAnnotations("Secret or ConfigMap", MIRROR_FIELDS, annotations).values["allow-pull"],
    isClosed: hasIssue(policy, "invalid") || FROM_CERTIFICATE in annotations,
  };
}
