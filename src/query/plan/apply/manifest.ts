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

/** What a plan has to say of a manifest. */
export interface Remark extends Ref {
  file: string;
  line: number;
  message: string;
}

export function remarkOn({ file, lineOf }: Manifest, ref: Ref, message: string, path: Path = []): Remark {
  return { ...ref, file, line: lineOf(path), message };
}
