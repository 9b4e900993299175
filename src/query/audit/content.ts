import * as v from "valibot";
import { transform } from "../../api/kind.ts";
import { type DataKind, SECRET } from "../../api/kinds/core.ts";
import { dataWrites, type ManagedFields, ownsKey } from "../../api/managed_fields.ts";
import { type KubeObject, secondOf } from "../../api/object.ts";
import { type Ref, refTo } from "../../api/ref.ts";
import { WholeSchema } from "../../runtime/cache/fingerprint.ts";

/** A Secret or ConfigMap with its values. The audit holds only one at a time. */
export interface Content {
  ref: Ref;
  object: KubeObject;
  type?: string;
  immutable: boolean;
  /** Sorted. */
  keys: string[];
  /** Text, or one character for each byte. Not a Buffer, which the garbage collector is slow to free. */
  valueOf(key: string): string;
  createdAt: number;
  /** The latest time in managedFields, whatever was written. Absent if it has none. */
  datedAt?: number;
  /** The entries of managedFields that own data, the oldest first. */
  writes: ManagedFields;
}

export function contentOf(kind: DataKind, raw: unknown): Content {
  const object = transform(kind, raw);
  const whole = v.safeParse(WholeSchema, raw);
  // Valibot's own messages would quote the Secret's values.
  if (!whole.success) throw new Error(`The API server sent a ${kind.kind} with a bad ${v.getDotPath(whole.issues[0])}`);
  const { metadata, type, immutable, data, binaryData } = whole.output;
  return {
    ref: refTo(kind.kind, object),
    object,
    type,
    immutable,
    keys: [...Object.keys(data), ...Object.keys(binaryData)].sort(),
    valueOf: (key) =>
      !Object.hasOwn(data, key)
        ? atob(binaryData[key] ?? "")
        : kind === SECRET
        ? atob(data[key] ?? "")
        : data[key] ?? "",
    createdAt: secondOf(object.metadata.creationTimestamp) ?? 0,
    datedAt: secondOf(metadata.managedFields.map(({ time }) => time).sort().at(-1) || undefined),
    writes: dataWrites(metadata.managedFields).filter(({ time }) => time).sort((a, b) => a.time.localeCompare(b.time)),
  };
}

export interface Write {
  /**
   * The latest time at which one of the keys can have changed. managedFields dates a manager's last write to any field.
   */
  at: number;
  manager?: string;
}

/** The last write that may have set one of these keys. Absent if the object has lost its managedFields. */
export function lastWrite({ writes, createdAt }: Content, keys: string[]): Write | undefined {
  const isOwned = (key: string) => writes.some((entry) => ownsKey(entry, key));
  const last = keys.every(isOwned)
    ? writes.findLast((entry) => keys.some((key) => ownsKey(entry, key)))
    : writes.at(-1);
  if (keys.length === 0) return { at: createdAt };
  return last && { at: Math.max(createdAt, secondOf(last.time) ?? 0), manager: last.manager };
}
