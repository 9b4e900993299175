// Finds and reads the files that `-f` names, as kubectl does.
import { readdir, stat } from "node:fs/promises";
import { basename, join } from "node:path";
import { UserError } from "../../errors.ts";
import type { Manifest } from "../../query/plan/apply/manifest.ts";
import { readUpTo } from "../../streams.ts";
import { decodeText, expandHome, LARGEST_FILE, readTextFile } from "../../text_file.ts";
import { manifestsIn } from "./objects.ts";
import { InputLimits, TOO_LARGE } from "./yaml.ts";

const EXTENSIONS = /\.(json|ya?ml)$/;

/** The files by which a folder shows that a tool has to render it first, and the command that does. */
const RENDERED_BY: [RegExp, string][] = [
  [/^(kustomization\.ya?ml|Kustomization)$/, "kubectl kustomize"],
  [/^Chart\.yaml$/, "helm template NAME"],
];

export interface Sources {
  paths: string[];
  recursive: boolean;
  home?: string;
  stdin(): AsyncIterable<Uint8Array>;
}

export async function readManifests({ paths, recursive, home, stdin }: Sources): Promise<Manifest[]> {
  const limits = new InputLimits();
  const found: Manifest[][] = [];
  for (const path of new Set(paths)) {
    if (path === "-") {
      const bytes = await readUpTo(stdin(), LARGEST_FILE);
      if (bytes === undefined) throw new UserError(`stdin: ${TOO_LARGE}`);
      found.push(manifestsIn("stdin", decodeText(bytes), limits));
    } else {
      for (const file of await filesAt(expandHome(path, home), recursive)) {
        found.push(manifestsIn(file, await readTextFile(file, "the manifest"), limits));
      }
    }
  }
  const all = found.flat();
  if (all.length > 0) return all;
  // A renderer that failed prints nothing, and that must not pass as "nothing would restart".
  const fix = paths.includes("-")
    ? "check the command that prints the manifests"
    : `the files are empty, or were passed over: in a folder only .yaml, .yml and .json files are read${
      recursive ? "" : ", and its subfolders only with -R"
    }`;
  throw new UserError(`-f: there is no object to plan for; ${fix}`);
}

async function filesAt(path: string, recursive: boolean): Promise<string[]> {
  // Not quoted, since a URL can hold a token.
  if (/^https?:\/\//i.test(path)) throw new UserError("-f takes no URL; download it, or pipe it to -f -");
  refuseUnrendered(path);
  const isFolder = await stat(path).then((info) => info.isDirectory(), () => false);
  if (!isFolder) return [path];
  const entries = await readdir(path, { withFileTypes: true }).catch(() => {
    throw new UserError(`Cannot read the folder "${path}": this user may not list it`);
  });
  const files: string[] = [];
  for (const entry of entries.sort((a, b) => a.name < b.name ? -1 : 1)) {
    const inner = join(path, entry.name);
    refuseUnrendered(inner);
    if (entry.isDirectory()) files.push(...recursive ? await filesAt(inner, true) : []);
    else if (EXTENSIONS.test(entry.name)) files.push(inner);
  }
  return files;
}

function refuseUnrendered(path: string): void {
  const [, command] = RENDERED_BY.find(([name]) => name.test(basename(path))) ?? [];
  if (command === undefined) return;
  throw new UserError(
    `${path}: the files beside it are not what gets applied; run: ${command} ${join(path, "..")} | keywake plan -f -`,
  );
}
