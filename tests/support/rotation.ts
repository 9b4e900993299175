import assert from "node:assert/strict";
import { startKubelet } from "./kubelet.ts";
import { native, secret } from "./objects.ts";
import { KEYWAKE } from "./paths.ts";
import { Fleet, reads } from "./workloads.ts";

export const pathOf = ({ kind, metadata }) => `${kind.toLowerCase()}/${metadata.namespace}/${metadata.name}`;

/** A Secret `db` in the namespace `a`, with copies in `b` and `c`, where pods crash on a value that starts with "wrong". */
export async function withCopies({ admin, expect }, annotations = {}, decide?) {
  const { a, b, c, prefix } = await admin.namespaces("a", "b", "c");
  const mirrored = native({ "mirror-to": `${b}, ${c}`, ...annotations });
  const db = await admin.create(secret(a, "db", { password: "s3cr3t-one" }, { annotations: mirrored }));
  for (const namespace of [b, c]) await expect.data(secret(namespace, "db"), db.data);
  const kubelet = startKubelet(admin, [a, b, c], decide);
  const rotate = (password) => admin.patch(db, { data: { password } });
  return { a, b, c, prefix, db, kubelet, rotate, password: reads.key(db, "password") };
}

export async function healthyFleet(admin, operator, ...workloads) {
  const fleet = await Fleet.create(admin, operator, workloads);
  await fleet.rolledOut();
  await operator.settled();
  return fleet;
}

/** A request that may take long, with its JSON as `body`. */
export async function call(operator, method, path, options = {}) {
  const { status, text } = await operator.request(method, path, { signal: AbortSignal.timeout(120_000), ...options });
  assert.doesNotMatch(text, /s3cr3t|czNjcjN0/, "The reply holds a value");
  return { status, text, body: JSON.parse(text) };
}

export function waitFor(operator, object, query = "wait=90s", options?) {
  return call(operator, "POST", `/v1/trigger/${pathOf(object)}?${query}`, options);
}

/** Runs a command such as `keywake trace` to its end. */
export async function keywake(kubeconfig, ...args) {
  const command = new Deno.Command(KEYWAKE, { args: [...args, "--kubeconfig", kubeconfig] });
  const { code, stdout, stderr } = await command.output();
  const [out, err] = [stdout, stderr].map((bytes) => new TextDecoder().decode(bytes));
  assert.doesNotMatch(out + err, /s3cr3t/);
  return { code, out, err };
}

/** `["web Blocked Crashing"]`, for comparing lists of items. */
export const brief = (items) => items.map(({ name, state, reason }) => [name, state, reason].filter(Boolean).join(" "));
