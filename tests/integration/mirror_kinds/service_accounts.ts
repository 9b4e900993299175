import assert from "node:assert/strict";
import { account, contentOf } from "../../support/access.ts";
import { differs } from "../../support/differences.ts";
import { eventually, native, replicator, secret, test } from "../../support/mod.ts";
import { call, pathOf } from "../../support/rotation.ts";
import { sideBySide } from "../../support/side_by_side.ts";
import { admin, expect, holds, INFRA, operator, recordOf, setEntries, stands, to } from "./scene.ts";

sideBySide("ServiceAccounts", {
  async "only pull Secrets are copied, and an account that someone has made their own is not deleted"() {
    const { a, b, c, prefix } = await admin.namespaces("a", "b", "c");
    const identity = { "eks.amazonaws.com/role-arn": "arn:aws:iam::1:role/admin" };
    const unrelated = await admin.create(account(c, prefix, ["own"]));
    const source = await admin.create({
      ...account(INFRA, prefix, ["regcred"], { ...to(`${a}, ${b}, ${c}`), ...identity }),
      secrets: [{ name: "token" }],
      automountServiceAccountToken: true,
    });
    const { metadata, secrets, automountServiceAccountToken } = await holds(account(a, prefix), ["regcred"]);
    assert.deepEqual([Object.keys(metadata.annotations), secrets, automountServiceAccountToken], [
      ["keywake.dev/mirrored"],
      undefined,
      undefined,
    ]);
    await stands(source, c, "Blocked NameClash");
    await admin.annotate(await holds(account(b, prefix), ["regcred"]), identity);
    await admin.annotate(source, to(""));
    await expect.gone(account(a, prefix));
    assert.deepEqual((await holds(account(b, prefix), [])).metadata.annotations, identity);
    await expect.untouched(unrelated);
  },

  async "a push merges into each default account, keeps the user's entries, and never deletes it"() {
    differs("replicator", "A ServiceAccount's pull Secrets");
    const { a, b } = await admin.namespaces("a", "b");
    const [source, mine, bare] = await Promise.all([INFRA, a, b].map((each) => holds(account(each, "default"), [])));
    await setEntries(mine, ["own", "both"]);
    await setEntries(source, ["regcred", "both"]);
    await admin.annotate(source, replicator({ "replicate-to": `${a},${b}` }));
    await holds(mine, ["own", "both", "regcred"]);
    await holds(bare, ["regcred", "both"]);
    await setEntries(mine, ["own", "both", "later"]);
    await holds(mine, ["own", "both", "later", "regcred"]);
    await admin.annotate(source, replicator({ "replicate-to": null }));
    await holds(mine, ["own", "both", "later"]);
    const { metadata } = await holds(bare, []);
    assert.deepEqual([metadata.uid, metadata.annotations, metadata.labels], [bare.metadata.uid, undefined, undefined]);
  },

  ...Object.fromEntries(
    ["mirror", "attach"].flatMap((first) =>
      ["mirror", "attach"].map((
        leaver,
      ) => [`an entry that both want, ${first} first, stays when ${leaver} stops`, async () => {
        const { a, prefix } = await admin.namespaces("a");
        const source = await admin.create(account(INFRA, prefix, [], to(a)));
        const copy = await holds(account(a, prefix), []);
        const login = await admin.create(
          secret(a, "regcred", { ".dockerconfigjson": "{}" }, { type: "kubernetes.io/dockerconfigjson" }),
        );
        const wants = async (who, on) => {
          if (who === "mirror") await setEntries(source, on ? ["regcred"] : []);
          else await admin.annotate(login, native({ "attach-to": on ? prefix : null }));
          await eventually(async () => {
            const found = await admin.get(copy);
            const recorded = who === "mirror" ? recordOf(found, "mirrored").keys : recordOf(found, "attached").secrets;
            assert.deepEqual(recorded ?? [], on ? ["regcred"] : []);
          });
        };
        const other = (who) => who === "mirror" ? "attach" : "mirror";
        await wants(first, true);
        await wants(other(first), true);
        await wants(leaver, false);
        await wants(other(leaver), false);
        // One write for each step, and no moment without the entry in between.
        assert.deepEqual((await admin.history(copy)).map(contentOf), [[], ["regcred"], ["regcred"], ["regcred"], []]);
      }])
    ),
  ),
});

test("a Secret's trace ends at the account that lists it, and has none of that account's copies", async () => {
  const { a, prefix } = await admin.namespaces("a");
  const attached = { type: "kubernetes.io/dockerconfigjson", annotations: native({ "attach-to": prefix }) };
  const login = await admin.create(secret(INFRA, prefix, { ".dockerconfigjson": "{}" }, attached));
  await admin.create(account(INFRA, prefix, [], to(a)));
  await holds(account(a, prefix), [prefix]);
  const { body } = await call(operator, "GET", `/v1/trace/${pathOf(login)}`);
  assert.deepEqual(body.object.dependents.map(({ namespace, dependents }) => [namespace, dependents]), [[INFRA, []]]);
});
