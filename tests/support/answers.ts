import assert from "node:assert/strict";
import { eventually, Hopeless } from "./eventually.ts";
import { KEYWAKE } from "./paths.ts";
import { brief, call, pathOf, waitFor } from "./rotation.ts";

/** A wait's reply as `[409, "web Blocked Crashing"]`. */
export const outcome = ({ status, body }) => [status, ...brief(body.outstanding ?? [])];

/** The messages of what a wait's reply lists as outstanding. */
export const messages = ({ body }) => body.outstanding.map(({ message }) => message).join("\n");

/** What every replica and the command line have to agree on, from the JSON of a wait. */
export const answer = ({ outstanding, advisories }) => ({
  outstanding: brief(outstanding),
  advisories: brief(advisories),
});

const isSyncing = ({ body }) => body.outstanding?.some(({ reason }) => reason === "Syncing");

/** The `answer` of a wait. On a busy machine a short one can end before it has read the cluster, and is then repeated. */
export function onceSynced(wait) {
  return eventually(async () => {
    const reply = await wait();
    return !isSyncing(reply) && answer(reply.body);
  }, { timeout: 90_000 });
}

/** Repeats a wait until its outcome is `wanted`, and returns that reply. A 200 on the way is a failure. */
export function withoutLanding(operator, source, wanted, { timeout = 90_000 } = {}) {
  // A 409 ends a wait by itself. For a 504 it has to run out, but not before it has read the cluster.
  let seconds = wanted[0] === 409 ? 20 : 2;
  return eventually(async () => {
    const reply = await waitFor(operator, source, `wait=${seconds}s`);
    if (isSyncing(reply)) seconds = Math.min(2 * seconds, 20);
    if (reply.status === 200) throw new Hopeless(`Expected ${wanted.join(", ")}, but it has landed: ${reply.text}`);
    assert.deepEqual(outcome(reply), wanted, reply.text);
    return reply;
  }, { timeout });
}

/** Waits until a source's trace has these dependents. Unlike a wait, a trace is quick enough to catch a passing state. */
export function traced(operator, source, wanted, options?) {
  return eventually(async () => {
    const { body } = await call(operator, "GET", `/v1/trace/${pathOf(source)}`);
    assert.deepEqual(brief(body.object.dependents), wanted);
  }, options);
}

/** Runs `keywake wait` on a source, and returns its exit code and its JSON as `body`. */
export async function waitByCommand({ kubeconfig }, { kind, metadata: { namespace, name } }, ...flags) {
  const args = ["wait", `${kind}/${name}`, "-n", namespace, "-o", "json", "--kubeconfig", kubeconfig, ...flags];
  const { code, stdout, stderr } = await new Deno.Command(KEYWAKE, { args, stdin: "null" }).output();
  assert.equal(new TextDecoder().decode(stderr), "");
  return { code, body: JSON.parse(new TextDecoder().decode(stdout)) };
}
