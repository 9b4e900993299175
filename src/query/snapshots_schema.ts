import * as v from "valibot";
import { described, optional } from "../api/resources/fields.ts";
import { RefSchema } from "./schema.ts";

const SnapshotSchema = v.object({
  id: v.string(),
  time: v.string(),
  host: v.string(),
  configuration: v.optional(v.string()),
  claimUid: optional("Absent if keywake did not make it.", v.string()),
  claimCreated: v.optional(v.string()),
  repositoryUid: optional("The Repository that made it.", v.string()),
  files: v.optional(v.number()),
  bytes: v.optional(v.number()),
  partial: described("Its backup has not succeeded.", v.boolean()),
});

export const SnapshotsSchema = v.object({
  object: RefSchema,
  uid: described("The Repository's.", v.string()),
  snapshots: described("Oldest first.", v.array(SnapshotSchema)),
  complete: described("False if restic has passed over a snapshot that it could not load.", v.boolean()),
});

export type Snapshots = v.InferOutput<typeof SnapshotsSchema>;
