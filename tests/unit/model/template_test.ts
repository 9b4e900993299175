import assert from "node:assert/strict";
import { Buffer, isUtf8 } from "node:buffer";
import { execFileSync } from "node:child_process";
import * as fc from "fast-check";
import { binaryTag, CORE_SCHEMA, load } from "js-yaml";
import { transform } from "../../../src/api/kind.ts";
import { inputsOf, SECRET_TEMPLATE } from "../../../src/api/resources/secret_template.ts";
import { compile } from "../../../src/model/template/render.ts";
import { holds } from "../../support/property.ts";

const metadata = { namespace: "a", name: "url", uid: "1", resourceVersion: "1" };
const templateOf = (spec) =>
  transform(SECRET_TEMPLATE, { metadata, spec: { inputs: { db: { secret: "db" } }, ...spec } });

/** What a spec makes of these values in each input: `{ data, binaryData, type }`, or a condition. */
function made(spec, values = {}, type = "Opaque") {
  const template = templateOf(spec);
  const compiled = compile(template.spec, inputsOf(template));
  if (compiled.state) return compiled;
  const data = Object.fromEntries(
    Object.entries(values).map(([key, value]) => [key, Buffer.from(value).toString("base64")]),
  );
  const inputs = [...inputsOf(template)].map(([name, ref]) => [name, { ref, type, values: { data, binaryData: {} } }]);
  const result = compiled.render(new Map(inputs));
  return result.state ? result : { ...result.values, type: result.fingerprint.type };
}

/** The bytes of one template, or the message of its failure. */
function rendered(text, values) {
  const result = made({ data: { out: text } }, values);
  return result.message ?? Buffer.from(result.data.out, "base64");
}

const TRICKY = [
  ..."'\"\\%+ :/@#$`\n\r\t\0\x7f\x85\xa0\u2028\ufeff\uffff\uf780à😀",
  "{{ db }}",
  "{% raw %}",
  "null",
  "- ",
  "\\u0041",
];
const text = fc.oneof(
  fc.string({ unit: "binary" }),
  fc.array(fc.constantFrom(...TRICKY)).map((parts) => parts.join("")),
);
const bytes = fc.oneof(fc.uint8Array(), text).map((each) => Buffer.from(each));
const through = (filters, v) => rendered(`{{ db.v ${filters} }}`, { v });

Deno.test("any bytes pass a template and a copy unchanged, and are never read as a template", () =>
  holds(bytes, (v) => {
    assert.deepEqual(rendered("à {{- db.v -}} é", { v }), Buffer.concat([Buffer.from("à"), v, Buffer.from("é")]));
    assert.equal(made({ copy: ["db"] }, { v }).data.v, v.toString("base64"));
    const inputs = { db: { secret: "db", reveal: ["v"] } };
    const { data, binaryData } = made({ inputs, copy: ["db"], target: { kind: "ConfigMap" } }, { v });
    assert.deepEqual(isUtf8(v) ? Buffer.from(data.v) : Buffer.from(binaryData.v, "base64"), v);
  }));

Deno.test("url leaves only unreserved characters, and decodes to the same bytes", () =>
  holds(bytes, (v) => {
    const encoded = String(through("| url", v));
    assert.match(encoded, /^([-\w.~]|%[\dA-F]{2})*$/);
    assert.deepEqual(Buffer.from(unescape(encoded), "latin1"), v);
  }));

Deno.test("json parses to the same text, and refuses what is not text", () =>
  holds(bytes, (v) => {
    if (!isUtf8(v)) return assert.match(through("| json", v), /not UTF-8/);
    assert.equal(JSON.parse(through("| json", v)), String(v));
    assert.deepEqual(JSON.parse(rendered("{{ db | json }}", { v })), { v: String(v) });
  }));

Deno.test("yaml is one printable line that loads as the same bytes", () =>
  holds(bytes, (v) => {
    const document = String(rendered("a:\n  b: {{ db.v | yaml }}", { v }));
    assert.match(document, /^a:\n {2}b: [^\p{Cc}\u2028\u2029\ufeff\uffff]+$/u);
    assert.deepEqual(Buffer.from(load(document, { schema: CORE_SCHEMA.withTags(binaryTag) }).a.b), v);
  }));

Deno.test("shell gives a real shell one word with the same bytes, and refuses a zero byte", () =>
  holds(fc.array(bytes, { minLength: 1 }), (all) => {
    const [refused, fit] = [true, false].map((hasZero) => all.filter((v) => v.includes(0) === hasZero));
    for (const v of refused) assert.match(through("| shell", v), /zero byte/);
    const input = Buffer.concat(fit.map((v) => rendered("printf '%s\\0' {{ db.v | shell }}\n", { v })));
    assert.deepEqual(execFileSync("sh", { input }), Buffer.concat(fit.flatMap((v) => [v, Buffer.of(0)])));
  }));

Deno.test("base64 and base64_decode undo each other, however the text is wrapped", () =>
  holds(bytes, (v) => {
    assert.equal(String(through("| base64", v)), btoa(v.toString("latin1")));
    assert.deepEqual(through("| base64 | base64_decode", v), v);
    for (const saved of [v.toString("base64").replace(/.{8}/g, "$&\r\n"), `${v.toString("base64url")}\n`]) {
      assert.deepEqual(through("| base64_decode", saved), v);
    }
  }));

const VALUES = { "password": "s3cr3t", "tls.crt": "pem", "api-key": "k", "constructor": "c", "name": "voilà\n" };

for (
  const [template, wanted] of [
    ['{{ db["tls.crt"] }} {{ db.api-key }} {{ db.constructor }}', "pem k c"],
    ["{{ db.name | strip | upcase }}", "VOILà"],
    ["{{ db.port | default: 5432 }}{% if db.ssl %}?ssl{% endif %}", "5432"],
    ["{% for pair in db limit: 2 %}{{ pair[0] }}={{ pair[1] }};{% endfor %}", "api-key=k;constructor=c;"],
    ["{% capture login %}a:{{ db.api-key }}{% endcapture %}{{ login | base64 }}", "YTpr"],
    ["{{ db.api-key | sha256 | slice: 0, 8 }}\r\n", "8254c329\r\n"],
    [
      "\n  {{ db.pasword }}",
      /^spec.data\["out"\], line 2, column 6: Secret a\/db has no key "pasword"; it has api-key/,
    ],
    ["{{ db.tls.crt }}", /write db\["tls.crt"\]/],
    ["{{ db.size }}", /has no key "size"/],
    ["{{ db.toString }}", /has no key "toString"/],
    ["{{ db[db.password] }}", /a key that is not there/],
    ["{% if dp.password %}x{% endif %}", /names no input; did you mean "db"/],
    ["{{ db }}", /a whole input/],
    ["{{ db | append: 'x' }}", /a whole input/],
    ["{{ db.password | url_encode }}", /no filter url_encode; did you mean "url"/],
    ["{{ 'now' | date: '%s' }}", /no filter date/],
    ["{{ db.password | append: '!' | base64_decode }}", /not base64/],
    ["{% include 'deno.json' %}", /the tag include is unknown/],
    ["{% render 'deno.json' %}", /the tag render is unknown/],
    ["s3cr3t {{ db.password", /line 1, column 8: a tag or {{ is not closed/],
    ["{% if db.password %}s3cr3t", /not closed/],
    ["{{ .Values.s3cr3t }}", /not valid Liquid|names no input/],
    ['{{ "\\u00e9" }}', /escape beyond ASCII/],
    ["{% assign p = db.pasword | strip %}{{ p }}", /has no key "pasword"/],
    ["{% case db.mode %}{% else %}x{% endcase %}", /has no key "mode"/],
    ["{% assign p = db.port | default: 1 %}{% case p %}{% when 1 %}one{% endcase %}", "one"],
    ["{% assign n = 'db' %}{{ [n].password }}", /a key that is not there/],
    ["{% if db.name contains 'voi' and not db.x %}{{ 'b,a' | split: ',' | sort | join: '' }}{% endif %}", "ab"],
    ["{{ (1..6000000) | json }}", /more than 10000 entries/],
    [`{{ "${"x".repeat(20_000)}" | split: "" | size }}`, /more than 10000 entries/],
    [`{% assign x = "${"x".repeat(20_000)}" %}{% if x contains x %}{% endif %}`, /too long a text/],
    [`{% assign r = (1..9999) %}{% if ${"r == r and ".repeat(3000)} true %}{% endif %}`, /takes more than 250ms/],
    [
      "{% assign x = 'x' %}{% for i in (1..40) %}{% capture x %}{{ x }}{{ x }}{% endcapture %}{% endfor %}",
      /more than 6 MiB/,
    ],
    ["{% assign l = (1..999) %}" + "{% for i in l %}".repeat(4) + "{% endfor %}".repeat(4), /takes more than 250ms/],
    [`{% for i in (1..200) %}${"x".repeat(10_000)}{% endfor %}`, /more than 1 MiB/],
  ]
) {
  Deno.test(`the template ${JSON.stringify(template.slice(0, 70))}`, () => {
    const result = rendered(template, VALUES);
    if (typeof wanted === "string") return assert.equal(String(result), wanted);
    assert.match(result, wanted);
    assert.doesNotMatch(result, /s3cr3t/);
  });
}

Deno.test("one key's variables do not reach the next", () => {
  assert.match(made({ data: { a: "{% assign x = 1 %}", b: "{{ x }}" } }).message, /names no input/);
});

Deno.test("no way of reading an input brings a key into a ConfigMap unless it is revealed", () => {
  const inputs = { db: { secret: "db", reveal: ["name"] } };
  const ways = [
    "{{ db | json }}",
    "{% for p in db %}{{ p[1] }}{% endfor %}",
    "{% assign k = 'password' %}{{ db[k] | default: 1 }}",
  ];
  const spec = (more) => ({ inputs, target: { kind: "cm" }, ...more });
  for (const out of ways) assert.doesNotMatch(made(spec({ data: { out } }), VALUES).data.out, /s3cr3t|pem/);
  for (const more of [{ copy: ["db"] }, { data: { out: "{{ db.password | default: '' }}" } }]) {
    assert.equal(made(spec(more), VALUES).reason, "KeyNotRevealed");
  }
});

Deno.test("a copy keeps its input's type, a type's keys are required, and two inputs cannot both give one key", () => {
  const [tls, pair] = ["kubernetes.io/tls", { "tls.crt": "c", "tls.key": "k" }];
  assert.equal(made({ copy: ["db"] }, pair, tls).type, tls);
  assert.match(made({ data: { "tls.crt": "c" }, target: { type: tls } }).message, /needs the key tls.key/);
  const both = { inputs: { a: { secret: "a" }, b: { secret: "b" } }, copy: ["a", "b"] };
  assert.equal(made(both, { key: "v" }).reason, "KeyClash");
  assert.equal(made({ ...both, data: { key: "{{ b.key }}" } }, { key: "v" }).data.key, btoa("v"));
});

for (
  const [spec, problem] of [
    [{}, /give data or copy/],
    [{ copy: ["bd"] }, /copy names "bd", which is no input; did you mean "db"/],
    [{ data: { "a b": "" } }, /"a b" cannot be a key/],
    [{ data: { a: "x".repeat(65_537) } }, /64 KiB/],
    [{ copy: ["db"], target: { kind: "ConfigMap", type: "Opaque" } }, /has no type/],
    [{ copy: ["db"], target: { annotations: { "keywake.dev/miror-to": "b" } } }, /did you mean keywake.dev\/mirror-to/],
    [{ copy: ["db"], target: { annotations: { "keywake.dev/mirror-from": "b/db" } } }, /from elsewhere/],
    [{ copy: ["db"], target: { annotations: { "keywake.dev/mirrored": "{}" } } }, /keywake itself writes/],
    [{ copy: ["db"], target: { labels: { "keywake.dev/mirror-to": "b" } } }, /did you mean annotations/],
  ]
) Deno.test(`a spec is refused with ${problem}`, () => assert.match(templateOf(spec).problem, problem));
