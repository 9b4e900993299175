import * as v from "valibot";
import { MOST_GLOBS } from "../names.ts";
import { described, flag, nonEmpty, optional, referredName } from "./fields.ts";
import { type ObjectOf, resourceKind } from "./resource.ts";
import { SecretVersionSchema } from "./secret_version.ts";

const globs = v.pipe(v.array(v.pipe(v.string(), v.maxLength(256))), v.maxLength(MOST_GLOBS));

export const OBJECT_STORE = resourceKind({
  kind: "ObjectStore",
  plural: "objectstores",
  namespaced: false,
  description: "A Ceph RADOS Gateway on which BucketTopics are created.",
  spec: v.object({
    endpoint: described(
      "The gateway's address, such as https://rgw.example.com:443. Topics that hold a login need https.",
      nonEmpty(2048),
    ),
    credentialsSecretRef: described(
      "The Secret with an S3 user's accessKey and secretKey, and optionally the gateway's ca.crt.",
      v.object({
        namespace: described("The Secret's namespace.", referredName),
        name: described("The Secret's name.", referredName),
      }),
    ),
    allowedNamespaces: optional(
      "Names and globs of the namespaces whose BucketTopics may use this store. None by default.",
      globs,
    ),
    adoptableTopics: optional(
      "Names and globs of existing topics that a BucketTopic may take over. None by default.",
      globs,
    ),
    region: optional("The region that requests are signed for.", nonEmpty(253), "us-east-1"),
    insecureSkipVerify: flag("Accept any certificate from the gateway."),
  }),
  phases: ["Ready", "Failed"],
  status: { secrets: described("The Secret that the last probe used.", v.array(SecretVersionSchema)) },
  columns: [{ name: "Endpoint", type: "string", jsonPath: ".spec.endpoint" }],
});

export type ObjectStore = ObjectOf<typeof OBJECT_STORE>;
