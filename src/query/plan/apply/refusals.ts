// What the API server would refuse of an apply, as far as it bears on a plan. No message holds a value.
import { isDeepStrictEqual } from "node:util";
import * as v from "valibot";
import { type Kind, transform } from "../../../api/kind.ts";
import { DATA_KINDS, SECRET } from "../../../api/kinds/core.ts";
import { DAEMON_SET, DEPLOYMENT, STATEFUL_SET } from "../../../api/kinds/workloads.ts";
import type { Json } from "../../../kube/api.ts";
import { hasSameData } from "../../../kube/dry_run_api.ts";
import { merged } from "../../../kube/merge_patch.ts";
import type { Manifest, Path } from "./manifest.ts";

const WholeWorkloadSchema = v.object({
  spec: v.object({
    selector: v.looseObject({}),
    template: v.object({ spec: v.object({ containers: v.array(v.object({ name: v.string(), image: v.string() })) }) }),
  }),
});

const REPLACE = "give it another name, or delete it first";

export function refusalOf(
  { kind, before, after }: { kind: Kind; before?: Json; after: Json },
  { body }: Manifest,
): [message: string, path: Path] | undefined {
  if (DATA_KINDS.some((each) => each === kind) && before) {
    if (kind === SECRET && before.type !== after.type) {
      return [`A Secret's type cannot be changed; ${REPLACE}`, ["type"]];
    }
    if (before.immutable && !(after.immutable && hasSameData(before, after))) {
      return [`It is immutable, so the apply would fail; ${REPLACE}`, []];
    }
  }
  if ([DEPLOYMENT, STATEFUL_SET, DAEMON_SET].some((each) => each === kind)) {
    if (!v.is(WholeWorkloadSchema, body)) {
      return [
        "It lacks a selector, a container or an image. If it is a patch, plan for the output of kubectl kustomize",
        [],
      ];
    }
    if (before && !isDeepStrictEqual(Object(before.spec).selector, Object(after.spec).selector)) {
      return [`Its selector cannot be changed; ${REPLACE}`, ["spec", "selector"]];
    }
  }
  const { malformed } = transform(kind, merged(after, { metadata: { name: "", uid: "", resourceVersion: "" } }));
  if (malformed === undefined) return undefined;
  // Reduce `malformed` to a field path: drop a declared kind's trailing note, and the extra step of a template's
  // schema.
  const path = malformed.split(",", 1).join().replace("template.template", "template").split(".");
  const message = `${path.join(".")} has an unexpected form; correct it, and put text such as "true" in quotes`;
  return [message, path.map((step) => /^\d+$/.test(step) ? Number(step) : step)];
}
