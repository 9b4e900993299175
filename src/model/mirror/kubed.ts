import * as v from "valibot";
import { KUBED, KUBED_NAMES } from "../../api/dialects/keys.ts";
import { parseGoSelector } from "../../api/dialects/selectors.ts";
import { unknownKeys } from "../../api/dialects/unknown_keys.ts";
import { attempt } from "../../api/issue.ts";
import { isLabelValue, isNamespaceName } from "../../api/names.ts";
import type { Metadata, StringMap } from "../../api/object.ts";
import type { NamespacedName } from "../../api/ref.ts";
import { quote } from "../../api/text.ts";
import type { MapPatch } from "../owned_data.ts";
import type { DialectPolicy } from "./dialect.ts";

export const SYNC = `${KUBED}sync`;
const [CONTEXTS, ORIGIN] = [`${KUBED}sync-contexts`, `${KUBED}origin`];
const [NAME, NAMESPACE, CLUSTER] = [`${ORIGIN}.name`, `${ORIGIN}.namespace`, `${ORIGIN}.cluster`];

const OriginSchema = v.pipe(v.string(), v.parseJson(), v.object({ uid: v.string() }));

export function readKubed({ namespace, name, labels, annotations }: Metadata): DialectPolicy {
  const issues = unknownKeys(annotations, KUBED, KUBED_NAMES);
  const policy: DialectPolicy = {
    dialect: "kubed",
    steps: 0,
    named: () => policy.push ? undefined : [],
    issues: () => issues,
  };
  if (annotations[CONTEXTS]?.trim()) {
    const why = "is not supported, since keywake serves one cluster; the copies in others stay as they are";
    issues.push({ level: "ignored", message: `${CONTEXTS} ${why}, so deliver them in another way` });
  }

  const [text, from = ""] = [annotations[SYNC], labels[NAMESPACE]];
  if (text !== undefined) {
    const selector = attempt(issues, "doubtful", SYNC, () => parseGoSelector(text === "true" ? "" : text));
    if (text !== "true" && /^(true|yes|on|all|1)$/i.test(text.trim())) {
      const message = `${SYNC}: ${quote(text)} selects the namespaces with a label of that name; for all, write "true"`;
      issues.push({ level: "doubtful", message });
    }
    policy.steps = selector?.steps ?? 0;
    const reaches = (target: Metadata) => selector?.(target.labels) === true;
    policy.push = { dialect: "kubed", reaches, listed: [], carries: ["labels", "annotations"] };
  } else if (labels[NAME] === name && isNamespaceName(from) && from !== namespace) {
    policy.copyOf = { namespace: from, name };
  }
  return policy;
}

/** The UID of the source that kubed made a copy from. That may be in another cluster, under a name that is used here. */
export function originUid({ annotations }: Metadata): string | undefined {
  const origin = v.safeParse(OriginSchema, annotations[ORIGIN]);
  return origin.success ? origin.output.uid : undefined;
}

/** The labels by which kubed, and whatever was built on it, finds the copies of a source. */
export function originLabels(source: NamespacedName | undefined, present: StringMap): MapPatch {
  const isNamed = source !== undefined && isLabelValue(source.name);
  return isNamed
    ? { [NAME]: source.name, [NAMESPACE]: source.namespace, [CLUSTER]: present[CLUSTER] ?? "" }
    : { [NAME]: null, [NAMESPACE]: null, [CLUSTER]: null };
}
