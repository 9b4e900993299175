import type { Ref } from "../../../api/ref.ts";
import type { Json } from "../../../kube/api.ts";

/** The keys and indexes that lead to a field. */
export type Path = readonly (string | number)[];

/** One object of a file. */
export interface Manifest {
  apiVersion: string;
  kind: string;
  name: string;
  namespace?: string;
  body: Json;
  file: string;
  /** The line of a field, or else of the nearest one above it that exists. */
  lineOf(path: Path): number;
}

/** An error or a warning about a manifest, with its file and line. */
export interface ManifestIssue extends Ref {
  file: string;
  line: number;
  message: string;
}

export function issueIn({ file, lineOf }: Manifest, ref: Ref, message: string, path: Path = []): ManifestIssue {
  return { ...ref, file, line: lineOf(path), message };
}
