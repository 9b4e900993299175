import type { V1ServiceAccount } from "@kubernetes/client-node";
import * as v from "valibot";
import { builtIn } from "../kind.ts";
import { MetadataSchema } from "../object.ts";
import { list } from "./fields.ts";

const AccountSchema = v.object({
  metadata: MetadataSchema,
  imagePullSecrets: list(v.object({ name: v.optional(v.string()) })),
});

export type ServiceAccount = v.InferOutput<typeof AccountSchema>;

export const SERVICE_ACCOUNT = builtIn<V1ServiceAccount>("ServiceAccount", { shortNames: ["sa"] })(AccountSchema);
