import assert from "node:assert/strict";
import { namespacedName } from "../../../../src/api/ref.ts";
import { certificate, copy, loadMirror, namespace, ONE, own, source, TARGET, TO_B } from "../../../support/mirrors.ts";
import { configMap, native, reflector, replicator, secret } from "../../../support/objects.ts";

const TWO = { password: "two" };
const TLS = { type: "kubernetes.io/tls", data: { "tls.crt": "c", "tls.key": "k" } };
const pushing = (more) => native({ "mirror-to": "b", ...more });
const PULLABLE = source(native({ "allow-pull": "b" }));
const FROM_A = native({ "mirror-from": "a/db" });
const REFLECTED = reflector({ "reflection-allowed": "true", "reflection-auto-enabled": "true" });
const REPLICATED = replicator({ "replicate-to": "b" });
const REPLICA = replicator({ "replicated-from-version": "1", "replicated-keys": "password" });
const ISSUED = { "cert-manager.io/certificate-name": "web" };
const ANNOTATED = {
  ...ISSUED,
  ...pushing({
    "mirror-keys": "tls.crt, tls.key, ca.crt",
    "from-certificate": JSON.stringify({
      v: 1,
      name: "web",
      annotations: ["keywake.dev/mirror-keys", "keywake.dev/mirror-to"],
    }),
  }),
};
const NO_GRACE = { deleteGrace: 0 };

function summary({ state, reason, source, warn, disconnected }) {
  const parts = [state, reason, source && `from ${namespacedName(source)}`, warn && `warns ${namespacedName(warn)}`];
  return [...parts, disconnected && "disconnected"].filter(Boolean).join(" ");
}

/**
 * A case gives the objects and the one `change` that follows, or the `conditions` if none does. After a change, the
 * target must hold `data` (`null`: it is gone) and match `has`, and the next decision must change nothing.
 */
function table(group, cases) {
  for (const [what, objects, { key = TARGET, settings, change, conditions, data, has }] of cases) {
    Deno.test(`${group}: ${what}`, async () => {
      const { advance, apply, server } = await loadMirror(objects, settings);
      const result = await advance(key);
      assert.deepEqual(result.changes.map(({ action, detail }) => `${action}: ${detail}`), change ? [change] : []);
      if (conditions || !change) assert.deepEqual(result.conditions.map(summary), conditions);
      if (!change) return;
      assert.deepEqual([result.conditions[0].state, result.conditions[0].reason], ["Pending", "Changing"]);
      await apply(result.changes[0]);
      assert.deepEqual(server.get(key)?.data ?? null, data);
      if (has) assert.partialDeepStrictEqual(server.get(key), has);
      assert.deepEqual((await advance(key)).changes, []);
    });
  }
}

const CREATED = { change: "create: from Secret a/db; sets password", data: ONE };
const UPDATED = { change: "update: from Secret a/db; sets password", data: ONE };
const ADOPTED = { change: "adopt: from Secret a/db; metadata only", data: ONE };
const REPLACED = { change: "replace: from Secret a/db; sets password", data: ONE };
const UNTARGETED = { change: "delete: Secret a/db no longer mirrors here", data: null };
const DELETED = { settings: NO_GRACE, change: "delete: Secret a/db was deleted", data: null };
const only = (...conditions) => ({ conditions });

table("push", [
  ["a listed namespace gets a copy", [source()], { ...CREATED, has: copy() }],
  ["a selected namespace gets a copy", [
    source(native({ "mirror-to-selector": "x" })),
    namespace("b", { labels: { x: "" } }),
  ], CREATED],
  ["another namespace gets none", [source(native({ "mirror-to": "c" }))], only()],
  ["a terminating namespace gets none", [source(), namespace("b", { deletionTimestamp: "2025" })], only()],
  ["a source is no copy of itself", [source(native({ "mirror-to": "*" }))], { key: "Secret/a/db", ...only() }],
  ["a copy that is in step is Current", [source(), copy()], only("Current from a/db")],
  ["a new value follows", [source(TO_B, { data: TWO }), copy()], { ...UPDATED, data: TWO }],
  ["mirror-as names the copy", [source(pushing({ "mirror-as": "other" }))], { ...CREATED, key: "Secret/b/other" }],
  ["mirror-keys selects", [source(pushing({ "mirror-keys": "pass*" }), { data: { ...ONE, user: "u" } })], CREATED],
  ["a part of a typed Secret is Opaque", [source(pushing({ "mirror-keys": "tls.crt" }), TLS)], {
    change: "create: from Secret a/db; sets tls.crt",
    data: { "tls.crt": "c" },
    has: { type: "Opaque" },
  }],
  ["immutability follows", [source(TO_B, { immutable: true }), copy()], {
    change: "update: from Secret a/db; metadata only",
    data: ONE,
    has: { immutable: true },
  }],
  ["labels that were asked for follow", [source(pushing({ "mirror-labels": "*" }), { labels: { x: "1" } })], {
    ...CREATED,
    has: { metadata: { labels: { x: "1" } } },
  }],
  ["a label that was carried goes again", [source(), copy({ labels: { x: "1" }, record: { labels: ["x"] } })], {
    change: "update: from Secret a/db; removes the label x",
    data: ONE,
  }],
  ["a ConfigMap is copied too", [configMap("a", "db", ONE, { annotations: TO_B })], {
    key: "ConfigMap/b/db",
    change: "create: from ConfigMap a/db; sets password",
    data: ONE,
  }],
]);

table("pull", [
  ["the user's own keys stay", [PULLABLE, own(FROM_A, { mine: "m" })], { ...UPDATED, data: { ...ONE, mine: "m" } }],
  ["it needs permission", [source({}), own(FROM_A)], only("Blocked PullNotAllowed from a/db warns b/db")],
  ["the source is missing", [own(FROM_A)], only("Pending SourceMissing from a/db warns b/db")],
  ["the source is not watched", [PULLABLE, own(FROM_A)], {
    settings: { excludeNamespaces: "a" },
    ...only("Blocked SourceOutOfScope from a/db warns b/db"),
  }],
  [
    "the source holds placeholders",
    [source(native({ "allow-pull": "b", "mirror-from": "c/db" })), own(FROM_A)],
    only("Pending SourceNotFilled from a/db"),
  ],
  [
    "a cycle",
    [source(native({ "allow-pull": "b", "mirror-from": "b/db" })), own(FROM_A)],
    only("Blocked Cycle from a/db warns b/db"),
  ],
  [
    "an immutable target is not replaced",
    [PULLABLE, own(FROM_A, {}, { immutable: true })],
    only("Blocked Immutable from a/db warns b/db"),
  ],
  ["a target keeps its own type", [source(native({ "allow-pull": "b" }), TLS), own(FROM_A, {}, { type: "Opaque" })], {
    change: "update: from Secret a/db; sets tls.crt, tls.key",
    data: TLS.data,
    has: { type: "Opaque" },
  }],
  ["a target that stops pulling keeps its data", [PULLABLE, copy({ record: { role: "pull" } })], {
    change: "release: it no longer pulls; its data stays",
    data: ONE,
  }],
]);

table("repair", [
  ["an edited value", [source(), copy({ data: TWO })], UPDATED],
  ["an added key", [source(), copy({ data: { ...ONE, extra: "x" } })], {
    change: "update: from Secret a/db; removes extra",
    data: ONE,
  }],
  ["a lost record", [source(), own({}, ONE, { labels: native({ mirror: "copy" }) })], ADOPTED],
  ["another type needs a new copy", [source(), copy({ type: "Opaque", labels: { mine: "m" } })], {
    ...REPLACED,
    has: { metadata: { labels: { mine: "m" } } },
  }],
  ["an immutable copy needs a new copy", [source(), copy({ data: TWO, immutable: true })], REPLACED],
  ["someone else's keys forbid a new copy", [
    source(),
    copy({ data: { ...TWO, mine: "m" }, immutable: true, record: { keys: ["password"] } }),
  ], only("Blocked Immutable from a/db warns b/db")],
  [
    "a terminating copy is left",
    [source(), copy({ data: TWO, metadata: { deletionTimestamp: "2025" } })],
    only("Pending Terminating from a/db"),
  ],
]);

const OLDER = source(TO_B, { namespace: "c", data: TWO, metadata: { creationTimestamp: "2020-01-01T00:00:00Z" } });
const CLASH = "Blocked NameClash from a/db warns a/db disconnected";

table("clash", [
  ["a stranger's object", [source(), own({}, TWO)], only(CLASH)],
  ["a clone of a copy", [source(), copy({ record: { at: "c/db", dialect: "unknown" } })], only(CLASH)],
  ["the older source gets a free name", [source(), OLDER], {
    change: "create: from Secret c/db; sets password",
    data: TWO,
    conditions: ["Pending Changing from c/db", CLASH],
  }],
  [
    "the holder keeps the name",
    [source(), OLDER, copy()],
    only("Current from a/db", "Blocked NameClash from c/db warns c/db disconnected"),
  ],
  [
    "the holder keeps the name through the grace",
    [OLDER, copy()],
    only("Pending SourceDeleted from a/db", "Blocked NameClash from c/db warns c/db disconnected"),
  ],
]);

const closed = (from) => namespace("b", { annotations: native({ "accept-from": from }) });
const ON_SOURCE = { key: "Secret/a/db" };

table("refusal", [
  [
    "accept-from, of a named namespace",
    [source(), closed("c")],
    only("Blocked NotAccepted from a/db warns a/db disconnected"),
  ],
  ["accept-from, of a wildcard", [source(native({ "mirror-to": "*" })), closed("c")], only()],
  ["keywake's own namespace", [source()], {
    settings: { systemNamespace: "b" },
    ...only("Blocked ProtectedNamespace from a/db warns a/db disconnected"),
  }],
  ["keywake's own namespace, if it names the source", [source(), closed("a")], {
    settings: { systemNamespace: "b" },
    ...CREATED,
  }],
  [
    "a mistake on the namespace",
    [source(), closed("a/b")],
    only("Blocked InvalidNamespace from a/db warns a/db disconnected"),
  ],
  ["a mistake on the namespace, on itself", [closed("a/b")], {
    key: "Namespace//b",
    ...only("Blocked InvalidAnnotation warns b"),
  }],
  ["--source-namespaces, at the target", [source()], { settings: { sourceNamespaces: "c" }, ...only() }],
  ["--source-namespaces, on the source", [source()], {
    ...ON_SOURCE,
    settings: { sourceNamespaces: "c" },
    ...only("Blocked PushNotAllowed warns a/db"),
  }],
  [
    "a token, at the target",
    [source(TO_B, { type: "kubernetes.io/service-account-token" })],
    only("Blocked TypeNotMirrored from a/db"),
  ],
  ["no key matches", [source(pushing({ "mirror-keys": "user" }))], {
    ...ON_SOURCE,
    ...only("Blocked NoKeys warns a/db"),
  }],
  ["a key is missing", [source(pushing({ "mirror-keys": "password, user" }))], {
    ...ON_SOURCE,
    ...only("Current MissingKey warns a/db"),
  }],
  ["a misspelling", [source(pushing({ "mirror-key": "user" }))], {
    ...ON_SOURCE,
    ...only("Blocked InvalidAnnotation warns a/db"),
  }],
  ["a namespace that does not exist", [source(native({ "mirror-to": "d" }))], {
    ...ON_SOURCE,
    ...only("Current TargetMissing warns a/db"),
  }],
  ["a namespace that is not served", [source()], {
    ...ON_SOURCE,
    settings: { excludeNamespaces: "b" },
    ...only("Current TargetOutOfScope warns a/db"),
  }],
]);

const REFLECTION = reflector({ "reflects": "a/db", "auto-reflects": "True" });

table("Reflector", [
  ["a copy is one that Reflector would take back", [source(REFLECTED)], {
    ...CREATED,
    has: { metadata: { annotations: REFLECTION } },
  }],
  ["its copy is adopted", [source(REFLECTED), own(REFLECTION, ONE)], ADOPTED],
  ["a pull replaces all keys", [
    source(reflector({ "reflection-allowed": "true" })),
    own(reflector({ reflects: "a/db" }), { mine: "m" }),
  ], { change: "update: from Secret a/db; sets password; removes mine", data: ONE }],
  ["switched off, it leaves its copies", [source(REFLECTED), copy({ record: { dialect: "reflector" } })], {
    settings: { compat: new Set() },
    ...only("Blocked DialectOff from a/db warns b/db"),
  }],
]);

table("replicator", [
  ["a copy gets the labels and a list of keys", [source(REPLICATED, { labels: { x: "1" } })], {
    ...CREATED,
    has: { metadata: { labels: { x: "1" }, annotations: replicator({ "replicated-keys": "password" }) } },
  }],
  ["its copy is adopted, with someone else's keys", [source(REPLICATED), own(REPLICA, { ...ONE, mine: "m" })], {
    ...ADOPTED,
    data: { ...ONE, mine: "m" },
  }],
  ["its copy without a source stays", [own(REPLICA, ONE)], only("Current UnknownSource warns b/db")],
  ["a pull merges", [
    source(replicator({ "replication-allowed": "true", "replication-allowed-namespaces": "b" })),
    own(replicator({ "replicate-from": "a/db" }), { mine: "m" }),
  ], { ...UPDATED, data: { ...ONE, mine: "m" } }],
]);

const KEPT = copy({ record: { onDelete: "keep" } });
const STRIPPED = only("Pending SourceStripped from a/db warns a/db");
const RECREATED = { metadata: { uid: "new" } };

table("deletion", [
  ["a namespace that is no target any more", [source(native({ "mirror-to": "c" })), copy()], UNTARGETED],
  ["a source that stops mirroring", [source({}), copy()], { ...UNTARGETED, settings: NO_GRACE }],
  ["a source that stops mirroring, with on-delete: keep", [source({}), KEPT], { ...UNTARGETED, settings: NO_GRACE }],
  ["a source that keeps another of keywake's annotations", [source(native({ hold: "true" })), copy()], UNTARGETED],
  ["a source that its Certificate no longer annotates", [source(ISSUED), copy()], UNTARGETED],
  ["a stripped source, within the grace", [source({}), copy()], STRIPPED],
  ["a stripped source with annotations of others", [source({ team: "a" }), copy()], STRIPPED],
  ["a namespace that stops accepting", [source(native({ "mirror-to": "*" })), closed("c"), copy()], UNTARGETED],
  ["a deleted source, within the grace", [copy()], only("Pending SourceDeleted from a/db")],
  ["a deleted source, after the grace", [copy()], DELETED],
  [
    "a new source without annotations counts as deleted",
    [source({}, RECREATED), copy()],
    only("Pending SourceDeleted from a/db"),
  ],
  ["on-delete: keep", [KEPT], { settings: NO_GRACE, ...only("Current Kept from a/db") }],
  ["someone else's keys stay", [source({}), copy({ data: { ...ONE, mine: "m" }, record: { keys: ["password"] } })], {
    settings: NO_GRACE,
    change: "release: Secret a/db no longer mirrors here; keeps mine, which someone else wrote",
    data: { mine: "m" },
  }],
  [
    "a mistake on the source deletes nothing",
    [source(native({ "mirror-too": "b" })), copy()],
    only("Blocked InvalidAnnotation from a/db"),
  ],
  ["a source that may not push deletes nothing", [source(), copy()], {
    settings: { sourceNamespaces: "c" },
    ...only("Blocked PushNotAllowed from a/db"),
  }],
  ["a source that is not watched is not gone", [copy()], {
    settings: { ...NO_GRACE, excludeNamespaces: "a" },
    ...only("Blocked SourceOutOfScope from a/db warns b/db"),
  }],
]);

const AWAITING = only("Pending AwaitingCertificate from a/db");
const TLS_CREATED = { change: "create: from Secret a/db; sets tls.crt, tls.key", data: TLS.data };

table("Certificate", [
  ["no copy is made before its annotations arrive", [certificate(TO_B), source({ ...ISSUED, ...TO_B }, TLS)], AWAITING],
  ["no copy is deleted before its annotations arrive", [certificate(TO_B), source(ISSUED), copy()], AWAITING],
  ["a copy is made once they are there", [certificate(TO_B), source(ANNOTATED, TLS)], TLS_CREATED],
  ["with its controller off, nothing waits", [certificate(TO_B), source({ ...ISSUED, ...TO_B }, TLS)], {
    settings: { controllers: ["mirror"] },
    ...TLS_CREATED,
  }],
  ["within the grace of a deleted one, copies are made", [source(ANNOTATED, TLS)], TLS_CREATED],
  ["with no grace, as in a plan, none is", [source(ANNOTATED, TLS)], { settings: NO_GRACE, ...AWAITING }],
  ["copies stay while it can issue the source again", [certificate({}), copy()], { settings: NO_GRACE, ...AWAITING }],
  [
    "copies go if it has no annotations for the new source",
    [certificate({}), source(ISSUED, RECREATED), copy()],
    DELETED,
  ],
]);

Deno.test("a tracking label is never copied", async () => {
  const labels = { "x": "1", "app.kubernetes.io/instance": "shop" };
  const { advance, apply, server } = await loadMirror([secret("a", "db", ONE, { annotations: REPLICATED, labels })]);
  await apply((await advance(TARGET)).changes[0]);
  assert.deepEqual(server.get(TARGET).metadata.labels, { x: "1", ...native({ mirror: "copy" }) });
});

Deno.test("a copy is deleted for a replacement only after a dry run of the new one", async () => {
  const { advance, contents } = await loadMirror([source(), copy({ type: "Opaque" })]);
  const writes = await (await advance(TARGET)).changes[0].writes(contents);
  assert.deepEqual(writes.map(({ verb, dryRun }) => dryRun ? "dry run" : verb), ["dry run", "delete", "create"]);
});
