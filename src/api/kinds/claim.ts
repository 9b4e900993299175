import type { V1PersistentVolumeClaim } from "@kubernetes/client-node";
import * as v from "valibot";
import { builtIn } from "../kind.ts";
import { MetadataSchema } from "../object.ts";
import { list, text } from "./fields.ts";

const ClaimSchema = v.object({
  metadata: MetadataSchema,
  spec: v.nullish(v.object({ accessModes: list(v.string()), volumeMode: text }), {}),
  status: v.nullish(v.object({ phase: text }), {}),
});

export type Claim = v.InferOutput<typeof ClaimSchema>;

export const CLAIM = builtIn<V1PersistentVolumeClaim>("PersistentVolumeClaim", { shortNames: ["pvc"] })(ClaimSchema);
