// What people type: annotations, flags, the fields of resources, and files.
import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import * as fc from "fast-check";
import { loadAll } from "js-yaml";
import { isStored } from "../../../src/api/annotations/field.ts";
import { CARRIERS } from "../../../src/api/annotations/read.ts";
import { transform } from "../../../src/api/kind.ts";
import { parseDestinations } from "../../../src/api/notifications.ts";
import { parseServer } from "../../../src/api/registry_server.ts";
import { CRDS } from "../../../src/api/resources/all.ts";
import { parsePath, parseTime } from "../../../src/api/resources/backup_fields.ts";
import { ALL_FLAGS } from "../../../src/cli/flags.ts";
import { documentsIn, InputLimits } from "../../../src/cli/manifests/yaml.ts";
import { ConditionError } from "../../../src/controllers/topic/condition_error.ts";
import { formatUri, parseUri } from "../../../src/controllers/topic/uri.ts";
import { proxyFor } from "../../../src/kube/connect/proxy.ts";
import { assertReadable, attempted, damaged, fuzz, mutated, parsedWith } from "../../support/fuzz.ts";
import { inRepository } from "../../support/paths.ts";

const VALUES = [
  ...[
    "true",
    "2",
    "1m30s",
    "keep",
    "evict",
    "staged",
    "rollback",
    "db",
    "platform/db",
    "ca.crt, app-*",
    "all, !mirror",
  ],
  ...['["dev", "team-*", "!team-x"]', "secret/db, cm/app-*", "env=prod, tier in (web, api), !legacy", "env:*"],
  ...["0 2 * * 1-5 for 2h in Europe/Berlin", "[::1]:8080", "https://a.test:8443", "example.com/auto", "reflector"],
  ...["secrets", "jobs", "roles", "json", "{group: a.test, kind: App, template: spec.template, condition: Ready}"],
];

Deno.test("every annotation and flag takes a value, or refuses it with a readable message", async () => {
  const schemas = new Map([
    ...Object.values(CARRIERS).flatMap(Object.entries).filter(([, schema]) => !isStored(schema)),
    ...ALL_FLAGS.flatMap(({ flags }) => Object.entries(flags).map(([name, { schema }]) => [`--${name}`, schema])),
  ]);
  // Each schema gets the values that it takes, since damage to those reaches deepest.
  const cases = [...schemas].filter(([, { pipe }]) => pipe).map(([name, schema]) => {
    const valid = VALUES.filter((text) => parsedWith(schema, text) !== undefined);
    return fc.tuple(fc.constant(name), mutated(valid.length > 0 ? valid : VALUES));
  });
  await fuzz(2000, fc.oneof(...cases), ([name, text]) => parsedWith(schemas.get(name), text) !== undefined);
});

const EXAMPLES = readdirSync(inRepository("examples"), { recursive: true }).filter((file) => file.endsWith(".yaml"))
  .sort().map((file) => readFileSync(inRepository(`examples/${file}`), "utf8"));

Deno.test("a damaged resource has a spec, or a readable problem", async () => {
  const resources = EXAMPLES.flatMap((text) => loadAll(text));
  const cases = CRDS.map(({ kind }) => {
    const specs = resources.filter((each) => each?.kind === kind).map(({ spec }) => spec);
    assert.ok(specs.length > 0, `No example has a ${kind}`);
    return fc.tuple(fc.constant(kind), damaged(specs));
  });
  await fuzz(600, fc.oneof(...cases), ([name, given]) => {
    const raw = { metadata: { name: "a", uid: "1", resourceVersion: "1" }, spec: given };
    const { spec, problem } = transform(CRDS.find(({ kind }) => kind === name), raw);
    if (spec === undefined) assertReadable(problem);
    return spec;
  });
});

const uriOf = (protocol) => (text) => formatUri(parseUri(protocol, text));

for (
  const [what, normalise, valid, OwnError] of [
    ["a time", parseTime, ["2026-03-01T04:00:00.5Z", "0000-01-01 00:00 +00:00", "9999-12-31T23:59:59-0000"]],
    ["a path", parsePath, ["/var/./lib//db/", "a/.b/c.."]],
    ["a registry", (text) => parseServer(text).key, ["https://a.test:5000/v2/acme", "docker.io/v1/a", "[::1]/v2/v/2"]],
    ["an AMQP URI", uriOf("amqp"), ["amqps://user:pa%40ss@a.test:5671/vhost", "amqp://a?b"], ConditionError],
    ["a Kafka URI", uriOf("kafka"), ["kafka://user:p/a@ss@a.test:9092", "KAFKA://a"], ConditionError],
  ]
) {
  Deno.test(`the normal form of ${what} reads as itself`, async () => {
    await fuzz(300, mutated(valid, ["v1/", "v2/", ".."]), (text) => {
      const normal = attempted(() => normalise(text), OwnError);
      if (normal !== undefined) assert.equal(normalise(normal), normal);
      return normal;
    });
  });
}

Deno.test("a damaged rule in NO_PROXY leaves the others in force", async () => {
  const hosts = fc.constantFrom("a.test", "10.1.2.3", "[fd00::1]");
  const rules = mutated(["10.0.0.0/16", "fd00::/128", "[fd00::2]:443", "*.a.test:6443"], ["%eth0", "::", "/0"]);
  await fuzz(200, hosts, rules, (host, rule) => {
    const env = { HTTPS_PROXY: "proxy.test", NO_PROXY: `${rule},${host}:443` };
    assert.equal(proxyFor(new URL(`https://${host}`), env), undefined);
    return true;
  });
});

const YAML_WORDS = [
  "\n---\n",
  "\n  ",
  "- ",
  ": ",
  "&a ",
  "*a ",
  "<<: ",
  "!!binary ",
  "? ",
  "|\n",
  "{{",
  "\\u",
  "%YAML",
];

Deno.test("a damaged file of destinations is read, or refused with a readable message", async () => {
  const file =
    "destinations:\n- name: ops\n  type: slack\n  secret: hook\n  events: [stalled]\n  namespaces: a-*, !a-b\n";
  await fuzz(400, mutated([file], YAML_WORDS), (text) => attempted(() => parseDestinations(text, "file")));
});

const manifestsIn = (text) => documentsIn("file", text, new InputLimits()).map(({ value }) => value);

Deno.test("a damaged manifest is read, or refused without being quoted", async () => {
  const manifests = [
    "kind: Secret\nmetadata: &a {name: db, labels: {a: 'hunter2'}}\nstringData:\n  <<: *a\n  b: |\n    hunter2\n",
    'items:\n- [hunter2, 0x1f,\n"hunter2\\n"]\n- !!binary aHVudGVyMg== # hunter2\n---\n{"a": "hunter2"}{"b": [1]}',
  ];
  await fuzz(500, mutated(manifests, YAML_WORDS), (text) =>
    attempted(() => {
      try {
        return manifestsIn(text);
      } catch (error) {
        assert.doesNotMatch(error.message, /hunter/i);
        throw error;
      }
    }));
});

Deno.test("manifests in JSON read as JSON.parse reads them", async () => {
  const text = fc.string({ unit: fc.constantFrom(...'"\\{}[],:#&*!- \n\ta\u00e9\u0085\u2028\ufeff\x7f🔑', "---") });
  const object = fc.dictionary(text, fc.oneof(text, fc.jsonValue({ maxDepth: 2 })), { minKeys: 1, maxKeys: 3 });
  await fuzz(150, fc.array(object, { maxLength: 3 }), fc.constantFrom("", "  ", "\t"), (objects, indent) => {
    const texts = objects.map((each) => JSON.stringify(each, undefined, indent));
    assert.deepEqual(manifestsIn(texts.join("\n")), texts.map((each) => JSON.parse(each)));
    return true;
  });
});
