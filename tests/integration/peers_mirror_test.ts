// The situations that Reflector and replicator test themselves in, where no other file here has them.
import assert from "node:assert/strict";
import { differs } from "../support/differences.ts";
import { native, ref, reflector, replicator, secret, useCluster, useOperator } from "../support/mod.ts";
import { inLockstep } from "../support/side_by_side.ts";

const cluster = useCluster();
const { admin, expect } = cluster;
const operator = useOperator(cluster, { "delete-grace": "0s" });
const settle = () => operator.settled();

const ONE = { password: "one" };
const TWO = { password: "two" };
const ALLOWED = { "reflection-allowed": "true" };
const AUTO = { ...ALLOWED, "reflection-auto-enabled": "true" };

const create = (namespace, name, data, annotations, fields = {}) =>
  admin.create(secret(namespace, name, data, { annotations, ...fields }));
const relabel = (namespace, labels) => admin.label(ref("Namespace", namespace), labels);
const allowing = (namespaces, allowed = "true") =>
  replicator({ "replication-allowed": allowed, "replication-allowed-namespaces": namespaces });
const pulling = (namespace) => replicator({ "replicate-from": `${namespace}/db` });

/** Ways to push to the namespace `name`, whose label `name` is "yes". */
const PUSHES = {
  "Reflector's allowed pattern": (name) => reflector({ ...AUTO, "reflection-allowed-namespaces": `^${name}.*` }),
  "Reflector's allowed selector": (name) =>
    reflector({ ...AUTO, "reflection-allowed-namespaces-selector": `${name}=yes` }),
  "Reflector's auto selector": (name) => reflector({ ...AUTO, "reflection-auto-namespaces-selector": `${name}=yes` }),
  "replicate-to": (name) => replicator({ "replicate-to": name }),
  "replicate-to-matching with a value": (name) => replicator({ "replicate-to-matching": `${name}=yes` }),
  "replicate-to-matching with a key alone": (name) => replicator({ "replicate-to-matching": name }),
};

const forEach = (table, title, scenario) =>
  Object.fromEntries(Object.entries(table).map(([name, row]) => [title(name), (settled) => scenario(row, settled)]));

inLockstep("pushes", settle, {
  ...forEach(PUSHES, (way) => `${way} reaches a later namespace, until the source goes`, async (push, settled) => {
    const { prefix, a, bystander } = await admin.namespaces("a", "bystander");
    const late = `${prefix}-late`;
    const source = await create(a, "db", { ...ONE, user: "app" }, push(late));
    await settled();
    await admin.namespace(late, { labels: { [late]: "yes" } });
    const copy = await expect.data(secret(late, "db"), source.data);
    await admin.patch(source, { data: { user: null } });
    await expect.data(copy, ONE);
    await settled();
    await expect.absent(secret(bystander, "db"));

    await admin.delete(source);
    await expect.gone(copy);
  }),

  ...forEach(PUSHES, (way) => `${way} does not write a source in a namespace that it covers`, async (push, settled) => {
    const { a } = await admin.namespaces("a");
    await relabel(a, { [a]: "yes" });
    const source = await create(a, "db", ONE, push(a));
    await settled();
    await relabel(a, { unrelated: "label" });
    await settled();
    await expect.untouched(source);
  }),

  "an auto mirror follows each kind of change to its namespace's labels": async (settled) => {
    const { a, b } = await admin.namespaces("a", "b");
    await relabel(b, { [b]: "no" });
    await create(a, "db", ONE, PUSHES["Reflector's allowed selector"](b));
    await settled();
    await expect.absent(secret(b, "db"));
    for (const out of [{ [b]: "no" }, { [b]: null }, { [b]: null, [`${b}-renamed`]: "yes" }]) {
      await relabel(b, { [b]: "yes" });
      const copy = await expect.data(secret(b, "db"), ONE);
      await admin.annotate(ref("Namespace", b), { note: crypto.randomUUID() });
      await settled();
      await expect.untouched(copy);
      await relabel(b, out);
      await expect.gone(copy);
    }
  },

  "replicator's copy has the source's type and labels, and one label of keywake's": async () => {
    differs("replicator", "Labels on a copy");
    const { a, b } = await admin.namespaces("a", "b");
    const fields = { type: "kubernetes.io/dockercfg", labels: { team: "shop", tier: "data" } };
    const source = await create(a, "db", { ".dockercfg": "{}", "note": "x" }, PUSHES["replicate-to"](b), fields);
    const { type, metadata: { labels } } = await expect.data(secret(b, "db"), source.data);
    assert.deepEqual({ type, labels }, { ...fields, labels: { ...fields.labels, ...native({ mirror: "copy" }) } });
  },

  ...forEach(
    { without: undefined, with: "true" },
    (word) => `a cluster-wide owner stays behind ${word} keep-owner-references`,
    async (keep) => {
      if (keep) differs("replicator", "`keep-owner-references`");
      const { a, b } = await admin.namespaces("a", "b");
      const { uid } = (await admin.get(ref("Namespace", a))).metadata;
      const metadata = { ownerReferences: [{ apiVersion: "v1", kind: "Namespace", name: a, uid }] };
      await create(a, "db", ONE, replicator({ "replicate-to": b, "keep-owner-references": keep }), { metadata });
      assert.equal((await expect.data(secret(b, "db"), ONE)).metadata.ownerReferences, undefined);
    },
  ),

  "an empty Secret that has the copy's name is filled only once it asks": async (settled) => {
    differs("replicator", "Another object has the copy's name");
    const { a, b } = await admin.namespaces("a", "b");
    const placeholder = await create(b, "db", {});
    const source = await create(a, "db", ONE, PUSHES["replicate-to"](b));
    await expect.warning(source, "NameClash");
    await settled();
    await expect.untouched(placeholder);

    await admin.annotate(source, allowing(b));
    await admin.annotate(placeholder, pulling(a));
    assert.equal((await expect.data(placeholder, ONE)).metadata.uid, placeholder.metadata.uid);
  },
});

inLockstep("pulls", settle, {
  "reflects stops following when its namespace loses the allowed label": async (settled) => {
    const { a, b } = await admin.namespaces("a", "b");
    await relabel(b, { [b]: "yes" });
    const source = await create(
      a,
      "db",
      ONE,
      reflector({ ...ALLOWED, "reflection-allowed-namespaces-selector": `${b}=yes` }),
    );
    const mirror = await create(b, "db", { password: "to be filled" }, reflector({ reflects: `${a}/db` }));
    await expect.data(mirror, ONE);
    await relabel(b, { [b]: "no" });
    await expect.warning(mirror, "PullNotAllowed");
    await admin.patch(source, { data: TWO });
    await settled();
    assert.deepEqual(await admin.data(mirror), ONE);
  },

  "replicate-from works within a namespace, and a key that both had stays when another leaves": async () => {
    const { a } = await admin.namespaces("a");
    const source = await create(a, "db", { ...ONE, user: "app" }, allowing(a));
    const target = await create(a, "mine", { user: "app" }, pulling(a));
    await expect.data(target, source.data);
    await admin.patch(source, { data: { password: null } });
    await expect.data(target, { user: "app" });
  },

  "replication-allowed: false refuses even a listed namespace": async (settled) => {
    const { a, b } = await admin.namespaces("a", "b");
    await create(a, "db", ONE, allowing(b, "false"));
    const target = await create(b, "mine", {}, pulling(a));
    await expect.warning(target, "PullNotAllowed");
    await settled();
    await expect.untouched(target);
  },

  "a pull target that is replaced whole is filled again": async () => {
    const { a, b } = await admin.namespaces("a", "b");
    await create(a, "db", ONE, allowing(b));
    const target = await create(b, "mine", {}, pulling(a));
    await expect.data(target, ONE);
    const replacement = secret(b, "mine", { password: btoa("edited") }, { annotations: pulling(a), apiVersion: "v1" });
    await admin.request("PUT", await admin.path(target), replacement);
    await expect.data(target, ONE);
  },

  "when the source's namespace is deleted, a pull target keeps its data and a pushed copy goes": async (settled) => {
    differs("replicator", "A pull's source is deleted");
    const { a, b } = await admin.namespaces("a", "b");
    const source = await create(a, "db", ONE, { ...allowing(b), ...PUSHES["replicate-to"](b) });
    const target = await create(b, "mine", {}, pulling(a));
    const [filled, copy] = [await expect.data(target, ONE), await expect.data(secret(b, "db"), ONE)];

    // This control plane has no namespace controller, so these are its steps.
    const namespace = ref("Namespace", a);
    await admin.delete(namespace);
    await admin.delete(source);
    await admin.request("PUT", `${await admin.path(namespace)}/finalize`, { ...await admin.get(namespace), spec: {} });
    await expect.gone(namespace);
    await expect.gone(copy);
    await expect.warning(target, "SourceMissing");
    await settled();
    await expect.untouched(filled);
  },
});

const TOKEN = "kubernetes.io/service-account-token";
const TYPES = {
  [TOKEN]: "A service-account token",
  "bootstrap.kubernetes.io/token": "A bootstrap token",
  "helm.sh/release.v1": "A Helm release's Secret",
};

inLockstep("Secrets of a type that is never mirrored", settle, {
  ...Object.fromEntries(
    Object.entries(TYPES).map(([type, row]) => [`${type} stays put, and what was pulled stays`, async (settled) => {
      differs("replicator", row);
      const { a, b, c } = await admin.namespaces("a", "b", "c");
      const annotations = {
        "kubernetes.io/service-account.name": "default",
        ...reflector({ ...AUTO, "reflection-auto-namespaces": b }),
        ...replicator({ "replicate-to": c }),
        ...allowing(b),
      };
      const source = await create(a, "db", TWO, annotations, { type });
      const targets = [
        await create(b, "by-reflector", ONE, reflector({ reflects: `${a}/db` })),
        await create(b, "by-replicator", ONE, pulling(a)),
      ];
      for (const object of [source, ...targets]) await expect.warning(object, "TypeNotMirrored", type);
      await settled();
      await expect.absent(secret(b, "db"), secret(c, "db"));
      await expect.untouched(...targets);
    }]),
  ),

  "the API server refuses a token without its annotations, which is how Reflector and replicator push one":
    async () => {
      const { a } = await admin.namespaces("a");
      await assert.rejects(create(a, "db", ONE, {}, { type: TOKEN }), /service-account\.name.*Required value/);
    },
});
