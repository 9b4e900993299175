import { Buffer } from "node:buffer";
import * as v from "valibot";
import { messageOf, UserError } from "../../errors.ts";
import { readUpTo } from "../../streams.ts";
import { decodeText } from "../../text_file.ts";
import type { Target } from "./client_node.ts";
import { bearer, type Credential } from "./credential.ts";
import { EXEC_EXTENSION, type ExecSchema } from "./extra_fields.ts";
import { readPem } from "./pem.ts";

const DEADLINE = 30_000;
/** Long enough for a person to log in through a browser. */
const INTERACTIVE_DEADLINE = 180_000;
const LARGEST_OUTPUT = 1 << 20;

const ExecCredentialSchema = v.pipe(
  v.string(),
  v.parseJson(),
  v.object({
    status: v.object({
      token: v.nullish(v.pipe(v.string(), v.trim())),
      clientCertificateData: v.nullish(v.string()),
      clientKeyData: v.nullish(v.string()),
      expirationTimestamp: v.nullish(v.pipe(v.string(), v.transform(Date.parse), v.number())),
    }),
  }),
);

type ExecEntry = v.InferOutput<typeof ExecSchema>;

interface PluginOptions {
  signal?: AbortSignal;
  /** In milliseconds. */
  deadline?: number;
}

/** Runs a kubeconfig's credential plugin once, by the protocol of client.authentication.k8s.io. */
export async function runExecPlugin(
  exec: ExecEntry,
  cluster: Target["cluster"],
  options: PluginOptions = {},
): Promise<Credential> {
  const plugin = `The login plugin "${exec.command}"`;
  const interactive = exec.interactiveMode !== "Never" && Deno.stdin.isTerminal();
  if (exec.interactiveMode === "Always" && !interactive) {
    throw new UserError(`${plugin} has interactiveMode: Always, but there is no terminal; use a login that needs none`);
  }
  const { deadline = interactive ? INTERACTIVE_DEADLINE : DEADLINE } = options;
  const spec = { interactive, cluster: exec.provideClusterInfo ? await describeCluster(cluster) : undefined };
  const child = spawn(exec, plugin, interactive, { apiVersion: exec.apiVersion, kind: "ExecCredential", spec });

  const signal = AbortSignal.any([AbortSignal.timeout(deadline), ...options.signal ? [options.signal] : []]);
  const { stdout, stderr, status } = await finish(child, interactive, signal).catch((error: unknown) => {
    const fault = error instanceof UserError ? error.message : `gave no answer within ${deadline / 1000}s`;
    throw new UserError(`${plugin} ${fault}; run it by hand to see why`);
  });
  if (!status.success) {
    const cause = lastErrorLine(stderr, exec);
    throw new UserError(
      `${plugin} failed with exit code ${status.code}${cause && ` (${cause})`}; run it by hand to log in again`,
    );
  }
  return parseCredential(stdout, plugin);
}

function spawn(exec: ExecEntry, plugin: string, interactive: boolean, request: unknown): Deno.ChildProcess {
  const env = Object.fromEntries(exec.env.map(({ name, value }) => [name, value]));
  try {
    return new Deno.Command(exec.command, {
      args: exec.args,
      env: { ...env, KUBERNETES_EXEC_INFO: JSON.stringify(request) },
      stdin: interactive ? "inherit" : "null",
      stdout: "piped",
      stderr: interactive ? "inherit" : "piped",
    }).spawn();
  } catch (error) {
    if (!(error instanceof Deno.errors.NotFound)) throw new UserError(`${plugin} cannot start: ${messageOf(error)}`);
    const hint = exec.installHint?.replace(/\s+/g, " ") ?? "install it, or correct exec.command in the kubeconfig";
    throw new UserError(`${plugin} was not found; ${hint}`);
  }
}

async function finish(child: Deno.ChildProcess, interactive: boolean, signal: AbortSignal) {
  const over = new AbortController();
  const either = AbortSignal.any([signal, over.signal]);
  // The pipes are closed as well as the process killed: a child of the plugin may hold them open.
  const read = async (stream: ReadableStream<Uint8Array>) => {
    const bytes = await readUpTo(stream.pipeThrough(new TransformStream(), { signal: either }), LARGEST_OUTPUT);
    if (bytes === undefined) over.abort(new UserError(`printed more than ${LARGEST_OUTPUT >> 20} MiB`));
    return bytes === undefined ? "" : decodeText(bytes);
  };
  const kill = () => child.kill("SIGKILL");
  either.addEventListener("abort", kill);
  const exit = child.status.finally(() => either.removeEventListener("abort", kill));
  const errorOutput = interactive ? "" : read(child.stderr).catch(() => "");
  try {
    const [stdout, status] = await Promise.all([read(child.stdout), exit]);
    either.throwIfAborted();
    // After a success stderr is not waited for: an agent or a browser that the plugin started may keep it.
    return { stdout, status, stderr: status.success ? "" : await errorOutput };
  } finally {
    over.abort();
    await Promise.all([errorOutput, exit]);
  }
}

function parseCredential(output: string, plugin: string): Credential {
  const result = v.safeParse(ExecCredentialSchema, output);
  if (result.success) {
    const { token, clientCertificateData: cert, clientKeyData: key, expirationTimestamp } = result.output.status;
    const authorization = token ? bearer(token, `${plugin} printed a token that`) : undefined;
    const certificate = cert && key ? { cert, key } : undefined;
    if (authorization || certificate) return { authorization, certificate, staleAt: expirationTimestamp ?? Infinity };
  }
  throw new UserError(
    `${plugin} did not print a valid ExecCredential; it must print only JSON, with a token or a certificate and key`,
  );
}

/** The last line of stderr usually names the cause. Anything in it that could be a credential is left out. */
function lastErrorLine(stderr: string, exec: ExecEntry): string {
  let line = stderr.trim().split("\n").at(-1) ?? "";
  const given = [...exec.env.map(({ value }) => value), ...exec.args.map((arg) => arg.replace(/^-[^=]*=?/, ""))];
  for (const value of given) if (value.length >= 6) line = line.replaceAll(value, "…");
  return line.replace(/[\w+/=.~-]{20,}/g, "…").replace(/\p{Cc}/gu, " ").slice(0, 200);
}

async function describeCluster(cluster: Target["cluster"]): Promise<unknown> {
  const ca = await readPem("certificate-authority", cluster.caData, cluster.caFile);
  return {
    server: cluster.server,
    "certificate-authority-data": ca && Buffer.from(ca).toString("base64"),
    "tls-server-name": cluster.tlsServerName,
    "insecure-skip-tls-verify": cluster.skipTLSVerify,
    "proxy-url": cluster.proxyUrl,
    "disable-compression": cluster["disable-compression"] || undefined,
    config: cluster.extensions?.find(({ name }) => name === EXEC_EXTENSION)?.extension,
  };
}
