// The adapter over client-node's KubeConfig. It mends what KubeConfig does otherwise than kubectl.
import { dirname, resolve } from "node:path";
import { KubeConfig } from "@kubernetes/client-node/dist/config.js";
import { type Cluster, exportCluster, exportUser, type User } from "@kubernetes/client-node/dist/config_types.js";
import { CORE_SCHEMA, FAILSAFE_SCHEMA, loadAll, mergeTag, nullCoreTag, YAMLException } from "js-yaml";
import * as v from "valibot";
import { UserError } from "../../errors.ts";
import { refuseContent } from "../../text_file.ts";
import * as fields from "./extra_fields.ts";

/** One cluster and the user that logs in to it. Every path in it is absolute. */
export interface Target {
  cluster: Cluster & Partial<v.InferOutput<typeof fields.ClusterExtras>>;
  user: Partial<Omit<User, "exec" | "authProvider"> & v.InferOutput<typeof fields.UserExtras>>;
  /** The namespace of the pod that keywake runs in. */
  podNamespace?: string;
  /** The namespace of the context. */
  namespace?: string;
}

export type Section = "context" | "cluster" | "user";

/** An entry is checked only when it is asked for, so that a broken one does not block the other contexts. */
export class KubeconfigFile {
  readonly #config = new KubeConfig();
  /** The entries as written, for the fields that KubeConfig drops. */
  readonly #entries: v.InferOutput<typeof fields.EntriesSchema>;

  constructor(readonly path: string, private readonly text: string) {
    // KubeConfig's own YAML parsing turns the token 0123 into a number, so it is given JSON in which scalars are text.
    const document = this.#parseYaml(FAILSAFE_SCHEMA.withTags(nullCoreTag)) ?? {};
    this.#entries = fields.check(fields.EntriesSchema, document, `The kubeconfig "${path}"`);
    this.#config.loadFromString(JSON.stringify(this.#entries, mendField), { onInvalidEntry: "filter" });
  }

  get currentContext(): string | undefined {
    return this.#config.getCurrentContext();
  }

  names(section: Section): string[] {
    return this.#entries[`${section}s`].map(({ name }) => name);
  }

  context(name: string) {
    this.#check("context", name, fields.ContextFields);
    return this.#config.getContextObject(name)!;
  }

  cluster(name: string): Target["cluster"] {
    const extras = this.#check("cluster", name, fields.ClusterExtras);
    const cluster = this.#config.getCluster(name)!;
    const texts = { ...exportCluster(cluster).cluster, "insecure-skip-tls-verify": null };
    this.#check("cluster", name, fields.TextFields, texts);
    // A login plugin is given its extension as JSON, in which numbers and booleans must not be text.
    if (extras.extensions.some(({ name }) => name === fields.EXEC_EXTENSION)) {
      const { clusters } = v.parse(v.object({ clusters: v.array(v.looseObject({})) }), this.#parseYaml(CORE_SCHEMA));
      const typed = clusters[this.names("cluster").indexOf(name)]?.cluster;
      Object.assign(extras, this.#check("cluster", name, v.pick(fields.ClusterExtras, ["extensions"]), typed));
    }
    const skipTLSVerify = extras["insecure-skip-tls-verify"];
    return { ...cluster, ...extras, skipTLSVerify, caFile: this.#beside(cluster.caFile) };
  }

  user(name: string): Target["user"] {
    const extras = this.#check("user", name, fields.UserExtras);
    const user = this.#config.getUser(name)!;
    this.#check("user", name, fields.TextFields, { ...exportUser(user).user, exec: null, "auth-provider": null });
    const { exec, "auth-provider": provider } = extras;
    // A command without a slash is looked up on PATH instead.
    if (exec?.command.includes("/")) exec.command = resolve(dirname(this.path), exec.command);
    if (provider?.name === "oidc") {
      provider.config["idp-certificate-authority"] = this.#beside(provider.config["idp-certificate-authority"]);
    }
    const [certFile, keyFile, tokenFile] = [user.certFile, user.keyFile, extras.tokenFile].map(this.#beside, this);
    return { ...user, ...extras, exec, certFile, keyFile, tokenFile };
  }

  /** Checks an entry as it was written or, if given, the fields that were `read` from it. */
  #check<S extends v.GenericSchema>(section: Section, name: string, schema: S, read?: unknown): v.InferOutput<S> {
    const entries: ({ name: string } & { [_ in Section]?: unknown })[] = this.#entries[`${section}s`];
    const [entry, twin] = entries.filter((each) => each.name === name);
    const subject = `The ${section} "${name}" in the kubeconfig "${this.path}"`;
    if (twin) throw new UserError(`${subject} is defined twice; remove or rename one`);
    return fields.check(schema, read ?? entry?.[section] ?? {}, subject);
  }

  #parseYaml(schema: typeof CORE_SCHEMA): unknown {
    try {
      // `json` lets a repeated key override the earlier one, as in kubectl.
      const documents = loadAll(this.text, { schema: schema.withTags(mergeTag), json: true });
      // Through JSON, as in kubectl, which refuses an alias that contains itself.
      return JSON.parse(JSON.stringify(documents.find((each) => each !== null) ?? null));
    } catch (error) {
      // The parser's message quotes the lines around the fault, which may hold a token. Only the position is safe.
      const mark = error instanceof YAMLException ? error.mark : undefined;
      const at = mark ? ` at line ${mark.line + 1}, column ${mark.column + 1}` : "";
      throw new UserError(
        `The kubeconfig "${this.path}" is not valid YAML${at}; check the indentation and quotes there`,
      );
    }
  }

  /** Not `makePathsAbsolute`, which throws for a broken entry of another context, and knows only three of the paths. */
  #beside(path: string | undefined): string | undefined {
    if (!path) return undefined;
    refuseContent(path, "a file that the kubeconfig names");
    return resolve(dirname(this.path), path);
  }
}

function mendField(key: string, value: unknown): unknown {
  // kubectl knows no such field, and KubeConfig would read the file for every user.
  if (key === "token-file") return undefined;
  if (key === "cluster") return value || fields.UNNAMED;
  // Go reads an empty string as unset.
  return typeof value !== "string" || key === "name" || key === "password" ? value : value.trim() || undefined;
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
