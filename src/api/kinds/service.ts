import type { V1Service } from "@kubernetes/client-node";
import * as v from "valibot";
import { builtIn } from "../kind.ts";
import { MetadataSchema, StringMapSchema } from "../object.ts";

const ServiceSchema = v.object({
  metadata: MetadataSchema,
  spec: v.nullish(v.object({ selector: StringMapSchema }), {}),
});

export type Service = v.InferOutput<typeof ServiceSchema>;

export const SERVICE = builtIn<V1Service>("Service", { shortNames: ["svc"] })(ServiceSchema);
