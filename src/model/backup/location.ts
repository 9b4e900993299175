import type { RepositorySpec } from "../../api/resources/repository.ts";
import { hashOf } from "./names.ts";

export interface Location {
  /** Equal for Repositories that are surely one restic repository, however its URL is spelled. */
  id: string;
  /** Equal for Repositories that may be one restic repository. It omits the host, which can have many names. */
  group: string;
}

export function locationOf(namespace: string, { url = "", pvc }: Pick<RepositorySpec, "url" | "pvc">): Location {
  if (pvc) return { id: hashOf(namespace, pvc.name, pvc.path), group: hashOf(namespace, pvc.name) };
  const [backend = "", ...address] = url.split(":");
  const rest = address.join(":").replace(/^(https?:)?\/\//i, "");
  // restic writes "host:port/path" for these, and "bucket:path" or "host:path" for the others.
  const hasPort = /^(s3:|rest:|sftp:\/\/)/.test(url);
  const [first = "", ...path] = rest.split(hasPort ? /\/+/ : /[:/]+/)
    .filter((part) => part !== "" && part !== ".");
  const host = first.toLowerCase().replace(/^.*@/, "").replace(/:(22|80|443)$/, "");
  return { id: hashOf(backend, host, path), group: hashOf(path) };
}
