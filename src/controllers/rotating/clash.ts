import { describe } from "../../api/ref.ts";
import { secretOf } from "../../api/resources/rotating_secret.ts";
import { RESERVED_TYPES } from "../../api/resources/target.ts";
import { isReservedName } from "../../model/reserved.ts";
import { storeRef } from "../../model/rotating/store.ts";
import { blocked, type Condition } from "../../runtime/result.ts";
import type { Valid } from "./observed.ts";
import { holds, publishedEntries } from "./publish.ts";

/** Why the target or the store is not to be touched. */
export function clashOf({ resource, spec, occupant, store, target }: Valid): Condition | undefined {
  const [secret, kept] = [secretOf(resource), describe(storeRef(resource.metadata))];
  const clash = (why: string) => blocked("NameClash", `${describe(secret)} ${why}`);
  if (occupant && !store) {
    return blocked("NameClash", `${kept} is not keywake's, or was edited; restore it, or delete it`);
  }
  if (isReservedName(secret.name)) return clash("has a name that keywake keeps for itself; set target.name");
  if (store && store.record.target !== secret.name) {
    const message =
      `Pods read its values from the Secret ${store.record.target}; name that in target.name again, and ` +
      "give it another name with a SecretTemplate";
    return blocked("TargetChanged", message);
  }
  if (target === undefined) return undefined;
  if (target.takenBy) return clash(`is ${target.takenBy}, so it is left alone; set target.name`);
  if (store && (target.rotated?.number ?? 0) > store.record.number) {
    return blocked(
      "StoreOutdated",
      `${kept} is older than ${describe(secret)}, as after a restore; delete it to go on with the newer values`,
    );
  }
  if (target.rotated || (store && holds(target, publishedEntries(store)))) return undefined;
  if (RESERVED_TYPES.test(target.content.type ?? "")) {
    return clash(`has the type ${target.content.type}, which is never adopted`);
  }
  if (!spec.adopt) {
    return clash("exists and is not this RotatingSecret's, so it is left alone; set adopt: true to take it over");
  }
  return target.content.immutable ? clash("is immutable; create it again, mutable") : undefined;
}
