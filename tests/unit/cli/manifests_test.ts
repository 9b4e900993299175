import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { dirname, join } from "node:path";
import { readManifests } from "../../../src/cli/manifests/files.ts";
import { manifestsIn } from "../../../src/cli/manifests/objects.ts";
import { documentsIn, InputLimits } from "../../../src/cli/manifests/yaml.ts";
import { UserError } from "../../../src/errors.ts";

const secret = (name, rest = "") => `apiVersion: v1\nkind: Secret\nmetadata:\n  name: ${name}\n${rest}`;
const json = (name, space?) => JSON.stringify({ apiVersion: "v1", kind: "Secret", metadata: { name } }, null, space);
const indented = (text) => `- ${text.trimEnd().replaceAll("\n", "\n  ")}\n`;
const read = (text) => manifestsIn("f", text, new InputLimits());

Deno.test("each object is found with its line, however the file is laid out", () => {
  const table = [
    [`${secret("a")}---\n${secret("b")}`, "a:4 b:9"],
    [`---\n# Source: x\n---\n\n--- # note\n${secret("a")}...\n---\nnull\n---`, "a:9"],
    [`${secret("a")}---\n${secret("b")}`.replaceAll("\n", "\r\n"), "a:4 b:9"],
    [`${secret("a")}---\n\ufeff${secret("b")}`, "a:4 b:9"],
    [`apiVersion: v1\nkind: List\nitems:\n${indented(secret("a"))}${indented(secret("b"))}`, "a:7 b:11"],
    ["apiVersion: v1\nkind: SecretList\nitems:\n- metadata: {name: a}\n", "a:4"],
    ["apiVersion: v1\nkind: List\nitems: []\n", ""],
    [json("a", "\t"), "a:5"],
    [`${json("a")}${json("b")}\n${json("c", 2)}\n---\n${json("d")}`, "a:1 b:1 c:6 d:10"],
    [`{"x": "\\"}{", ${json("a").replace("Secret", "Pod").slice(1)}\n${json("b")}`, "a:1 b:2"],
    [`x: [\n1,\n]\n${secret("a").replace("Secret", "Pod")}`, "a:7"],
  ];
  for (const [text, wanted] of table) {
    assert.equal(
      read(text).map(({ name, lineOf }) => `${name}:${lineOf(["metadata", "name"])}`).join(" "),
      wanted,
      text,
    );
  }
});

// The right side is what kubectl makes of the left.
Deno.test("values are read as kubectl reads them", () => {
  const table = [
    ["[y, N, yEs, On, off, 'yes', ~, Null]", [true, false, "yEs", true, false, "yes", null, null]],
    ["[0777, 0o17, 089, 1_000, 0x1F, 0b11, 1e3, .5, 1., +1, -2]", [511, 15, 89, 1000, 31, 3, 1000, 0.5, 1, 1, -2]],
    ["[1:30, 2001-01-01, 1.2.3, 12e03a, 500m]", ["1:30", "2001-01-01", "1.2.3", "12e03a", "500m"]],
    ["[!vault 12, !!str 12, !!int '12', !!binary aGk=]", ["12", "12", 12, "hi"]],
    ["{on: 1, 1.0: 2, twice: 1, twice: 2}", { true: 1, 1: 2, twice: 2 }],
    ["[&b {p: 1, q: 2}, {p: 9, <<: *b, q: 7}]", [{ p: 1, q: 2 }, { p: 1, q: 7 }]],
    [`{"<<": "", b: {'<<': {p: 1}}}`, { "<<": "", b: { "<<": { p: 1 } } }],
    ["<<: [{p: 1}, {p: 2, z: 1}]", { p: 1, z: 1 }],
    ["a: |\r\n  x\r\n  y", { a: "x\ny\n" }],
    ['a:\n  b: "x\ny"\n  c: [\n  1,\n  ]', { a: { b: "x y", c: [1] } }],
    ["__proto__: {constructor: x}", JSON.parse('{"__proto__": {"constructor": "x"}}')],
  ];
  for (const [text, wanted] of table) {
    assert.deepEqual(documentsIn("f", text, new InputLimits())[0].value, wanted, text);
  }
});

Deno.test("a mistake gets its line and its fix, and none of the text", () => {
  const texts = (...lines) => secret("a", `stringData:\n${lines.map((line) => `  ${line}\n`).join("")}`);
  const bomb = Array.from({ length: 12 }, (_, at) => `l${at + 1}: &l${at + 1} [${Array(9).fill(`*l${at}`)}]\n`);
  const chain = Array.from({ length: 120 }, (_, at) => `l${at + 1}: &l${at + 1} [*l${at}]\n`);
  const table = [
    [texts("a: s3cr3t: x"), /^f:6: this is not valid YAML/],
    [texts("a: x", "  b: s3cr3t"), /^f:7: this is not valid YAML/],
    [secret("a", "stringData:\n\ta: s3cr3t\n"), /^f:6: a tab/],
    [texts('a: "s3cr3t', "b: x"), /^f:7: a quote or bracket here or above/],
    [texts('a: "s3cr3t\\q"'), /^f:6: a backslash/],
    [texts("a: *s3cr3t"), /^f:6: \* begins an alias/],
    [texts("a: !s3!cr3t x"), /^f:6: a value begins with/],
    [texts("a: s3cr3t\u0001"), /^f:6: it has control characters/],
    [texts("a: x", "b: 53737"), /^f:7: .*put it in quotes/],
    [texts("a: {s3cr3t}"), /^f:6: .*put it in quotes/],
    [texts("s3cr3t!: x"), /^f:6: a key may have/],
    [texts("a:s3cr3t"), /^f:5: Kubernetes needs a map/],
    [texts("<<: s3cr3t"), /^f:6: << merges maps only/],
    [texts("a: {{ .Values.s3cr3t }}"), /^f:6: .*helm template/],
    [`{{- if .Values.s3cr3t }}\n${secret("a")}{{- end }}\n`, /^f:[12]: .*helm template/],
    [secret('"{{ .Release.s3cr3t }}"'), /^f:4: .*helm template/],
    [secret("a", "data:\n  a: s3cr3t!\n"), /^f:6: this value is not base64/],
    [`${secret("a")}---\n${secret("b", "s3cr3t: x\n")}`, /^f:10: a Secret has no such field/],
    [secret("a", "  annotation: {}\n"), /^f:5: metadata has no such field/],
    [secret("a", "  annotations:\n    keywake.dev/hold: yes\n"), /^f:6: .*put it in quotes/],
    [secret("a", "  ownerReferences: [s3cr3t]\n"), /^f:5: write a list of owners/],
    [secret("a", "sops: {mac: s3cr3t}\n"), /^f:5: .*sops decrypt/],
    ["apiVersion: v1\nkind: Secret\nmetadata: {generateName: a}\n", /^f:3: metadata lacks "name"/],
    ["apiVersion: v1\nkind: Secret\n", /^f:1: a Secret lacks "metadata"/],
    ["apiVersion: v1\nkind: Secret\nmetadata: s3cr3t\n", /^f:3: metadata must be a map/],
    ["s3cr3t", /^f:1: this is no Kubernetes object/],
    ["# patch\n- {op: replace, path: /data/a, value: s3cr3t}\n", /^f:2: .*If it is a patch/],
    ["apiVersion: v1\nkind: List\nitems:\n- s3cr3t\n", /^f:4: this is no Kubernetes object/],
    ["apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\n", /^f:1: .*kubectl kustomize/],
    [`${json("a")}\n{"kind": "s3cr3t"\n"b": 1}`, /^f:3: .*a comma is missing/],
    [`l0: &l0 s3cr3t\n${bomb.join("")}`, /^f:\d+: the manifests are larger than 16 MiB/],
    [`l0: &l0 s3cr3t\n${chain.join("")}`, /^f:102: its aliases nest it/],
    [`[${"1,".repeat(1_000_000)}]`, /^f: the manifests have over a million lines and items/],
    [`\`\`\`yaml\n${secret("a")}`, /^f:1: .* is Markdown/],
    [texts("a: x").replace("stringData", "<<<<<<< HEAD\nstringData"), /^f:[56]: a merge conflict/],
    [secret("a").replace("kind: ", "kind:\u00a0"), /^f:[23]: a no-break space/],
    [secret("a", "annotations: {}").replace("Secret", "Namespace"), /^f:5: annotations belong under metadata/],
    ["a: &a [*a]", /^f:1: \* begins an alias/],
    ["[".repeat(10_000), /^f:1: it is nested more than 100 deep/],
  ];
  for (const [text, wanted] of table) {
    assert.throws(() => read(text), (error) => {
      assert.ok(error instanceof UserError, error);
      assert.match(error.message, wanted, `${text.slice(0, 200)}\n${error.message}`);
      assert.doesNotMatch(error.message, /s3|cr3t|53737/);
      return true;
    }, text.slice(0, 200));
  }
});

Deno.test("files, folders and stdin are read as kubectl reads them", async () => {
  const dir = await Deno.makeTempDir();
  const files = {
    "app/2.yml": `\ufeff${secret("two")}`,
    "app/1.json": json("one"),
    "app/3.yaml": Buffer.from(`\ufeff${secret("three")}`.replaceAll("\n", "\r\n"), "utf16le"),
    "app/notes.txt": secret("named"),
    "app/sub/4.yaml": secret("four"),
    "only/sub/1.yaml": secret("one"),
    "overlay/kustomization.yaml": "resources: [a.yaml]",
    "chart/Chart.yaml": "apiVersion: v2",
    "half.yaml": `# ${"x".repeat(9 << 20)}`,
  };
  const names = async (paths, { recursive = false, stdin = [] } = {}) => {
    const found = await readManifests({ paths, recursive, home: dir, stdin: () => stdin });
    return found.map(({ name }) => name).join(" ");
  };
  try {
    for (const [name, content] of Object.entries(files)) {
      await Deno.mkdir(dirname(join(dir, name)), { recursive: true });
      await Deno.writeFile(join(dir, name), Buffer.from(content));
    }
    assert.equal(await names(["~/app"]), "one two three");
    assert.equal(await names(["~/app"], { recursive: true }), "one two three four");
    assert.equal(await names(["-", "~/app/notes.txt"], { stdin: [Buffer.from(secret("piped"))] }), "piped named");
    const endless = (function* () {
      for (;;) yield Buffer.alloc(1 << 20);
    })();
    const refusals = [
      [["~/only"], {}, /no object.*only with -R/],
      [["-"], {}, /no object.*check the command/],
      [["-"], { stdin: endless }, /stdin: .*16 MiB/],
      [["~/half.yaml", "-"], { stdin: [Buffer.from(files["half.yaml"])] }, /stdin: .*16 MiB together/],
      [["~/overlay"], {}, /kubectl kustomize \S+overlay \| keywake plan -f -/],
      [["~/chart"], {}, /helm template NAME \S+chart \|/],
      [["~/missing.yaml"], {}, /no such file/],
      [[secret("a", "stringData: {a: s3cr3t}")], {}, /content was given in place of its path/],
      [["https://example.com/a.yaml"], {}, /takes no URL/],
    ];
    for (const [paths, options, wanted] of refusals) await assert.rejects(names(paths, options), wanted);
  } finally {
    await Deno.remove(dir, { recursive: true });
  }
});
