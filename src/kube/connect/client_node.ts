// The adapter over client-node's KubeConfig. It mends what KubeConfig does otherwise than kubectl.
import { Buffer } from "node:buffer";
import { dirname, resolve } from "node:path";
import { KubeConfig } from "@kubernetes/client-node/dist/config.js";
import { type Cluster, exportCluster, exportUser, type User } from "@kubernetes/client-node/dist/config_types.js";
import { CORE_SCHEMA, FAILSAFE_SCHEMA, loadAll, mergeTag, nullCoreTag, YAMLException } from "js-yaml";
import * as v from "valibot";
import { suggestion } from "../../api/suggest.ts";
import { listSome, quote } from "../../api/text.ts";
import { UserError } from "../../errors.ts";
import { readTextFile, refuseContent } from "../../text_file.ts";
import {
  check,
  ClusterExtras,
  ContextExtras,
  EntriesSchema,
  EXEC_EXTENSION,
  TextFields,
  UNNAMED,
  UserExtras,
} from "./extra_fields.ts";

/** One cluster and the user that logs in to it. Every path in it is absolute. */
export interface Target {
  cluster: Cluster & Partial<v.InferOutput<typeof ClusterExtras>>;
  user: Partial<Omit<User, "exec" | "authProvider"> & v.InferOutput<typeof UserExtras>>;
  /** The namespace of the pod that keywake runs in. */
  podNamespace?: string;
  /** The namespace of the context. */
  namespace?: string;
}

export interface KubeconfigFile {
  path: string;
  text: string;
  config: KubeConfig;
  /** The entries as written, for the fields that KubeConfig drops. */
  entries: v.InferOutput<typeof EntriesSchema>;
}

export async function loadFile(path: string): Promise<KubeconfigFile> {
  const text = await readTextFile(path, "the kubeconfig");
  // KubeConfig's own YAML parsing turns the token 0123 into a number, so it is given JSON in which scalars are text.
  const document = parseYaml(text, path, FAILSAFE_SCHEMA.withTags(nullCoreTag)) ?? {};
  if (typeof document === "string" && Buffer.from(document, "base64").includes("clusters")) {
    throw new UserError(`The kubeconfig "${path}" is encoded in base64; decode it with "base64 -d"`);
  }
  const entries = check(EntriesSchema, document, `The kubeconfig "${path}"`);
  const config = new KubeConfig();
  // A broken entry must not block the other contexts. `lookUp` reports the fault if that entry is chosen.
  config.loadFromString(JSON.stringify(entries, mendField), { onInvalidEntry: "filter" });
  return { path, text, config, entries };
}

/** `root` is the folder that holds var/run/secrets. The namespace is absent if no service account is mounted. */
export function loadInCluster(server: string, root = ""): Target {
  const config = new KubeConfig();
  config.loadFromCluster(root);
  return {
    // KubeConfig would choose plain HTTP for some ports.
    cluster: { ...config.getCurrentCluster()!, server },
    user: { tokenFile: config.getCurrentUser()!.authProvider.config.tokenFile },
    podNamespace: config.getContextObject(config.getCurrentContext())!.namespace?.trim(),
  };
}

/** The first file to define a name or a current context wins, as in kubectl. `mergeConfig` would throw instead. */
export function chooseTarget(files: KubeconfigFile[], wantedContext?: string): Target {
  const name = wantedContext ?? files.map(({ config }) => config.getCurrentContext()).find(Boolean);
  if (name === undefined) {
    const names = namesIn(files, "context");
    const fix = names.length ? `choose one of ${listed(names)} with --context` : `add a context with "kubectl config"`;
    throw new UserError(`The kubeconfig ${pathsOf(files)} has no current-context; ${fix}`);
  }
  const context = lookUp(files, "context", name, ContextExtras).config.getContextObject(name)!;
  const cluster = chooseCluster(files, context.cluster);
  // Plain HTTP is sent no credential, so kubectl does not mind there if the user is missing.
  const anonymous = cluster.server.startsWith("http://") && !namesIn(files, "user").includes(context.user);
  const user = !context.user || anonymous ? {} : chooseUser(files, context.user);
  return { cluster, user, namespace: context.namespace };
}

function chooseCluster(files: KubeconfigFile[], name: string): Target["cluster"] {
  const { config, extras, subject, path, text, index } = lookUp(files, "cluster", name, ClusterExtras);
  const cluster = config.getCluster(name)!;
  check(TextFields, { ...exportCluster(cluster).cluster, "insecure-skip-tls-verify": null }, subject);
  // A login plugin is given its extension as JSON, in which numbers and booleans must not be text.
  if (extras.extensions.some(({ name }) => name === EXEC_EXTENSION)) {
    const { clusters } = v.parse(v.object({ clusters: v.array(v.unknown()) }), parseYaml(text, path, CORE_SCHEMA));
    const schema = v.object({ cluster: v.pick(ClusterExtras, ["extensions"]) });
    extras.extensions = check(schema, clusters[index], subject).cluster.extensions;
  }
  const skipTLSVerify = extras["insecure-skip-tls-verify"];
  return { ...cluster, ...extras, skipTLSVerify, caFile: beside(path, cluster.caFile) };
}

function chooseUser(files: KubeconfigFile[], name: string): Target["user"] {
  const { config, extras, subject, path } = lookUp(files, "user", name, UserExtras);
  const user = config.getUser(name)!;
  check(TextFields, { ...exportUser(user).user, exec: null, "auth-provider": null }, subject);
  const { exec, tokenFile, "auth-provider": provider } = extras;
  // A command without a slash is looked up on PATH instead.
  if (exec?.command.includes("/")) exec.command = resolve(dirname(path), exec.command);
  const [certFile, keyFile] = [beside(path, user.certFile), beside(path, user.keyFile)];
  if (provider?.name === "oidc") {
    provider.config["idp-certificate-authority"] = beside(path, provider.config["idp-certificate-authority"]);
  }
  return { ...user, ...extras, exec, certFile, keyFile, tokenFile: beside(path, tokenFile) };
}

/** Finds the first file that defines an entry, and checks that KubeConfig has accepted the entry. */
function lookUp<Schema extends v.GenericSchema>(
  files: KubeconfigFile[],
  section: Section,
  name: string,
  schema: Schema,
) {
  for (const file of files) {
    const entries: ({ name: string } & { [_ in Section]?: unknown })[] = file.entries[`${section}s`];
    const [entry, twin] = entries.filter((each) => each.name === name);
    if (!entry) continue;
    const subject = `The ${section} "${name}" in the kubeconfig "${file.path}"`;
    if (twin) throw new UserError(`${subject} is defined twice; remove or rename one`);
    return { ...file, subject, index: entries.indexOf(entry), extras: check(schema, entry[section] ?? {}, subject) };
  }
  const names = namesIn(files, section);
  const hint = suggestion(name, names, names.length ? `it has ${listed(names)}` : `it has no ${section}s`);
  throw new UserError(`The kubeconfig ${pathsOf(files)} has no ${section} ${quote(name)}; ${hint}`);
}

function parseYaml(text: string, path: string, schema: typeof CORE_SCHEMA): unknown {
  try {
    // `json` lets a repeated key override the earlier one, as in kubectl.
    return loadAll(text, { schema: schema.withTags(mergeTag), json: true }).find((document) => document !== null);
  } catch (error) {
    // The parser's message quotes the lines around the fault, which may hold a token. Only the position is safe.
    const mark = error instanceof YAMLException ? error.mark : undefined;
    const position = mark ? ` at line ${mark.line + 1}, column ${mark.column + 1}` : "";
    throw new UserError(
      `The kubeconfig "${path}" is not valid YAML${position}; check the indentation and quotes there`,
    );
  }
}

function mendField(key: string, value: unknown): unknown {
  // kubectl knows no such field, and KubeConfig would read the file for every user.
  if (key === "token-file") return undefined;
  if (key === "cluster") return value || UNNAMED;
  // Go reads an empty string as unset.
  return typeof value !== "string" || key === "name" || key === "password" ? value : value.trim() || undefined;
}

function beside(kubeconfig: string, path: string | undefined): string | undefined {
  if (!path) return undefined;
  refuseContent(path, "a file that the kubeconfig names");
  return resolve(dirname(kubeconfig), path);
}

type Section = "context" | "cluster" | "user";

const namesIn = (files: KubeconfigFile[], section: Section) =>
  files.flatMap(({ entries }) => entries[`${section}s`].map(({ name }) => name));
const pathsOf = (files: KubeconfigFile[]) => files.map(({ path }) => `"${path}"`).join(" + ");
const listed = (names: string[]) => listSome([...new Set(names)].map(quote));
