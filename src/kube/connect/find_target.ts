import { delimiter, dirname, join } from "node:path";
import { suggestion } from "../../api/suggest.ts";
import { listSome, quote, unquote } from "../../api/text.ts";
import { UserError } from "../../errors.ts";
import { expandHome, isMissingFile, readTextFile, refuseContent } from "../../text_file.ts";
import { KubeconfigFile, loadInCluster, type Section, type Target } from "./client_node.ts";

export interface Search {
  kubeconfig?: string;
  context?: string;
  /** Defaults to the environment of the process. */
  env?: Record<string, string | undefined>;
  /** The folder that holds the pod's var/run/secrets; by default the file system's root. */
  root?: string;
}

/** Looks where kubectl does: the named file, the files in KUBECONFIG, ~/.kube/config, then the service account. */
export async function findTarget({ kubeconfig, context, env = Deno.env.toObject(), root }: Search): Promise<Target> {
  if (kubeconfig) return chooseTarget([await loadFile(expandHome(kubeconfig, env.HOME))], context);

  const listed = await loadListed(unquote(env.KUBECONFIG ?? ""), env.HOME);
  if (listed.length > 0) return chooseTarget(listed, context);

  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port = "443" } = env;
  // A pod with an assigned UID, as on OpenShift, may be unable to enter the image's home folder.
  const skip = host && context === undefined ? isUnreadable : isMissingFile;
  const [personal] = await loadEach(env.HOME ? [join(env.HOME, ".kube", "config")] : [], skip);
  if (personal && (personal.names("context").length > 0 || !host)) return chooseTarget([personal], context);
  if (!host || context !== undefined) {
    const missing = context === undefined
      ? "at ~/.kube/config, and this is not a pod"
      : `to take the context "${context}" from`;
    throw new UserError(`Found no kubeconfig ${missing}; name one with --kubeconfig or KUBECONFIG`);
  }

  const pod = loadInCluster(`https://${host.includes(":") ? `[${host}]` : host}:${port}`, root);
  if (pod.podNamespace !== undefined) return pod;
  throw new UserError(
    `This pod has no service account at "${dirname(pod.user.tokenFile ?? "")}"; ` +
      "set automountServiceAccountToken: true, or pass --kubeconfig",
  );
}

/** The contexts that `findTarget` could choose from. */
export async function contextNames({ kubeconfig, env = {} }: Search): Promise<string[]> {
  const files = await loadListed(kubeconfig ?? (unquote(env.KUBECONFIG ?? "") || "~/.kube/config"), env.HOME);
  return files.flatMap((file) => file.names("context"));
}

/** The first file to define a name or a current context wins, as in kubectl. KubeConfig's merge would throw instead. */
function chooseTarget(files: KubeconfigFile[], wantedContext?: string): Target {
  const subject = `The kubeconfig ${files.map(({ path }) => `"${path}"`).join(" + ")}`;
  const namesOf = (section: Section) => [...new Set(files.flatMap((file) => file.names(section)))];
  const listed = (section: Section) => listSome(namesOf(section).map(quote));
  const fileWith = (section: Section, name: string) => {
    const file = files.find((file) => file.names(section).includes(name));
    if (file) return file;
    const hint = suggestion(name, namesOf(section), `it has ${listed(section) || `no ${section}s`}`);
    throw new UserError(`${subject} has no ${section} ${quote(name)}; ${hint}`);
  };

  const name = wantedContext ?? files.find((file) => file.currentContext)?.currentContext;
  if (name === undefined) {
    const names = listed("context");
    const fix = names ? `choose one of ${names} with --context` : `add a context with "kubectl config"`;
    throw new UserError(`${subject} has no current-context; ${fix}`);
  }
  const { cluster: clusterName, user, namespace } = fileWith("context", name).context(name);
  const cluster = fileWith("cluster", clusterName).cluster(clusterName);
  // Plain HTTP is sent no credential, so kubectl does not mind there if the user is missing.
  const anonymous = !user || (cluster.server.startsWith("http://") && !namesOf("user").includes(user));
  return { cluster, user: anonymous ? {} : fileWith("user", user).user(user), namespace };
}

/** Empty entries and missing files are skipped, but one of the named files must exist. */
async function loadListed(list: string, home: string | undefined): Promise<KubeconfigFile[]> {
  refuseContent(list, "the kubeconfig in KUBECONFIG");
  const paths = list.split(delimiter).map((path) => expandHome(unquote(path), home)).filter(Boolean);
  const files = await loadEach(paths, isMissingFile);
  if (files.length > 0 || paths.length === 0) return files;
  const fault = `there is no such file; name one, or separate several with "${delimiter}"`;
  throw new UserError(`Cannot read the kubeconfig "${list}" from KUBECONFIG: ${fault}`);
}

async function loadFile(path: string): Promise<KubeconfigFile> {
  return new KubeconfigFile(path, await readTextFile(path, "the kubeconfig"));
}

async function loadEach(paths: string[], skip: (error: unknown) => boolean): Promise<KubeconfigFile[]> {
  const files = paths.map((path) => loadFile(path).catch((error) => skip(error) ? [] : Promise.reject(error)));
  return (await Promise.all(files)).flat();
}

function isUnreadable(error: unknown): boolean {
  const { NotFound, PermissionDenied, NotADirectory } = Deno.errors;
  return error instanceof Error &&
    [NotFound, PermissionDenied, NotADirectory].some((type) => error.cause instanceof type);
}
