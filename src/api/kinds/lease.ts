import type { V1Lease } from "@kubernetes/client-node";
import * as v from "valibot";
import { builtIn } from "../kind.ts";
import { MetadataSchema } from "../object.ts";
import { count, struct, text } from "./fields.ts";

const LeaseSchema = v.object({
  metadata: MetadataSchema,
  spec: struct({ holderIdentity: text, leaseDurationSeconds: count, renewTime: text, leaseTransitions: count }),
});

export type Lease = v.InferOutput<typeof LeaseSchema>;

export const LEASE = builtIn<V1Lease>("Lease", { group: "coordination.k8s.io" })(LeaseSchema);
