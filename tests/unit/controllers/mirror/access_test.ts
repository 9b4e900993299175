import assert from "node:assert/strict";
import { readSettings, requireTrustedSources } from "../../../../src/cli/settings.ts";
import { ApiError } from "../../../../src/kube/errors.ts";
import { binding, role } from "../../../support/access.ts";
import { rule } from "../../../support/kubeconfig.ts";
import { loadMirror, TO_B } from "../../../support/mirrors.ts";

const SOURCE = role("a", "reader", [rule("get", "pods")], TO_B);
const ON = { sourceNamespaces: "a", mirrorKinds: ["roles"] };

Deno.test("--mirror-kinds needs a source namespace by name", () => {
  const check = (given) => () => requireTrustedSources(readSettings(given, {})());
  for (const sourceNamespaces of [undefined, "*", "*, !tenant", "infra-*", "infra, !inf*"]) {
    assert.throws(check({ mirrorKinds: "Roles", sourceNamespaces }), /needs --source-namespaces/);
  }
  for (const given of [{}, { mirrorKinds: "none" }, { mirrorKinds: "all", sourceNamespaces: "*, Infra" }]) {
    assert.doesNotThrow(check(given));
  }
});

Deno.test("without the flag, none of the three kinds is cached", async () => {
  const { informers } = await loadMirror([SOURCE]);
  assert.deepEqual(["Role", "RoleBinding", "ServiceAccount"].filter((kind) => informers.named(kind)), []);
});

Deno.test("a binding that the watch has yet to deliver keeps a Role from being created", async () => {
  const { advance, server } = await loadMirror([SOURCE], ON);
  assert.deepEqual((await advance("Role/b/reader")).changes.map(({ action }) => action), ["create"]);
  const late = binding("b", "mine", ["Role/reader", "ann"], {}, { uid: "late", resourceVersion: "99" });
  server.set("RoleBinding/b/mine", late);
  const { changes, conditions } = await advance("Role/b/reader");
  assert.deepEqual([changes, conditions.map(({ reason }) => reason)], [[], ["ForeignBinding"]]);
});

Deno.test("a refusal for lack of rights is an answer, and that of a quota or a policy is retried", async () => {
  const { changes: [{ whenRefused }] } = await (await loadMirror([SOURCE], ON)).advance("Role/b/reader");
  const answer = (message) => whenRefused(new ApiError(403, "Forbidden", `roles "reader" is forbidden: ${message}`));
  const [{ state, message }, ...others] = answer('User "keywake" cannot create resource "roles"').conditions;
  assert.deepEqual([state, others], ["Blocked", []]);
  assert.match(message, /let it create, patch and delete roles/);
  assert.equal(answer("exceeded quota: count"), undefined);
});
