import { PREFIX } from "../api/annotations/field.ts";
import { INJECT_LABEL } from "../api/annotations/pull_secret.ts";
import { RECORD_KEYS } from "../api/annotations/read.ts";
import type { Kind } from "../api/kind.ts";
import { POD } from "../api/kinds/pods.ts";
import { CRDS } from "../api/resources/all.ts";
import { GROUP } from "../api/resources/resource.ts";
import { SUBJECTS } from "./validate.ts";

/** `failurePolicy: Ignore`, so that nothing in the cluster is blocked while keywake is down. */
const COMMON = { admissionReviewVersions: ["v1"], sideEffects: "None", failurePolicy: "Ignore", timeoutSeconds: 3 };

function rules(kinds: readonly Kind[], operations: string[]): unknown[] {
  return [...new Set(kinds.map(({ group }) => group))].map((group) => ({
    apiGroups: [group],
    apiVersions: ["*"],
    resources: kinds.filter((kind) => kind.group === group).map(({ plural }) => plural),
    operations,
  }));
}

/** The webhooks that the chart registers. The chart turns each `path` into a `clientConfig`. */
export function webhookDefinitions(): Record<"validating" | "mutating", Record<string, unknown>[]> {
  const annotated = "has(object.metadata.annotations) && object.metadata.annotations.exists(key, " +
    `key.lowerAscii().startsWith('${PREFIX}') && !(key in ${JSON.stringify(RECORD_KEYS).replaceAll('"', "'")}))`;
  const changed = "oldObject == null || !has(oldObject.metadata.annotations) || !has(object.metadata.annotations) || " +
    "oldObject.metadata.annotations != object.metadata.annotations";
  return {
    validating: [{
      name: `annotations.${GROUP}`,
      path: "/validate",
      ...COMMON,
      rules: rules(SUBJECTS.map(({ kind }) => kind), ["CREATE", "UPDATE"]),
      matchConditions: [{ name: "annotated", expression: annotated }, { name: "changed", expression: changed }],
    }, {
      name: `resources.${GROUP}`,
      path: "/validate",
      ...COMMON,
      rules: rules(CRDS, ["CREATE", "UPDATE"]),
      matchConditions: [{ name: "changed", expression: "oldObject == null || oldObject.spec != object.spec" }],
    }],
    mutating: [{
      name: `pull-secrets.${GROUP}`,
      path: "/inject",
      ...COMMON,
      rules: rules([POD], ["CREATE"]),
      namespaceSelector: { matchLabels: { [INJECT_LABEL]: "true" } },
      // Another webhook may change the Pod's ServiceAccount.
      reinvocationPolicy: "IfNeeded",
    }],
  };
}
