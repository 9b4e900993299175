import * as v from "valibot";
import type { KubeObject } from "../object.ts";
import { described } from "./fields.ts";

export const SecretVersionSchema = v.object({
  name: described("The Secret's name.", v.string()),
  namespace: described("The Secret's namespace.", v.string()),
  uid: described("The Secret's UID.", v.string()),
  resourceVersion: described("The version that was read.", v.string()),
});

/** How a status says which version of a Secret it describes. */
export type SecretVersion = v.InferOutput<typeof SecretVersionSchema>;

export function versionOf({ metadata: { name, namespace, uid, resourceVersion } }: KubeObject): SecretVersion {
  return { name, namespace, uid, resourceVersion };
}
