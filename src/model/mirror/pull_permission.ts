import { PREFIX } from "../../api/annotations/field.ts";
import { REFLECTOR, REPLICATOR } from "../../api/dialects/keys.ts";
import type { Metadata } from "../../api/object.ts";
import { describe } from "../../api/ref.ts";
import { blocked, type Condition } from "../../runtime/result.ts";
import type { Dialect } from "./dialect.ts";
import type { Known } from "./view.ts";

export function pullDenial(source: Known, namespace: Metadata, dialect: Dialect): Condition | undefined {
  if (source.policy.grants.some((grant) => grant(namespace))) return undefined;
  const { name } = namespace;
  const annotations = {
    keywake: `${PREFIX}allow-pull: "${name}"`,
    reflector: `${REFLECTOR}reflection-allowed: "true" and ${REFLECTOR}reflection-allowed-namespaces: "${name}"`,
    replicator: `${REPLICATOR}replication-allowed: "true" and ${REPLICATOR}replication-allowed-namespaces: "${name}"`,
  };
  return blocked(
    "PullNotAllowed",
    `${describe(source.ref)} does not let namespace ${name} pull; annotate it with ${annotations[dialect]}`,
  );
}
