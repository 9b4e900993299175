import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { keysIn, lineIn } from "../../../../src/controllers/topic/secrets.ts";
import { specOf } from "../../../../src/controllers/topic/store_spec.ts";

const SECRET = { kind: "Secret", namespace: "a", name: "keys" };
const encoded = (data) =>
  Object.fromEntries(Object.entries(data).map(([key, value]) => [key, Buffer.from(value).toString("base64")]));
const spec = (fields) => specOf({ spec: { endpoint: "https://rgw", region: "us-east-1", ...fields } });

Deno.test("a store's spec is read as people type it", () => {
  const read = spec({ endpoint: " HTTPS://RGW.example:443/ ", allowedNamespaces: ["Team-*, shop", "!team-x"] });
  assert.equal(read.endpoint, "https://rgw.example");
  assert.deepEqual(["team-a", "shop", "team-x", "other"].filter(read.allowed.matches), ["team-a", "shop"]);
  assert.ok(!spec({}).allowed.matches("default") && !spec({}).adoptable.matches("any"));
});

Deno.test("a mistake in a store's spec names its field and no password", () => {
  for (
    const [fields, cause] of [
      [{ endpoint: "rgw.example:443" }, /^spec.endpoint: it is not a web address/],
      [{ endpoint: "https://key:hunter2@rgw" }, /^spec.endpoint: it must have no login/],
      [{ endpoint: "https://rgw/bucket" }, /^spec.endpoint: .*path/],
      [{ region: "us east" }, /^spec.region/],
      [{ allowedNamespaces: ["team-.*"] }, /^spec.allowedNamespaces: .*not regular expressions/],
      [{ adoptableTopics: ["^a$"] }, /^spec.adoptableTopics/],
      [{ adoptableTopics: ["!a"] }, /^spec.adoptableTopics: .*exclusions alone/],
    ]
  ) {
    assert.match(spec(fields).message, cause);
    assert.doesNotMatch(spec(fields).message, /hunter2/);
  }
});

Deno.test("a store's keys are found under their usual names, and keywake's own come first", () => {
  for (
    const data of [
      { accessKey: "a", secretKey: "s", AccessKey: "other" },
      { AccessKey: "a\n", SecretKey: " s\r\n" },
      { AWS_ACCESS_KEY_ID: "a", AWS_SECRET_ACCESS_KEY: "s" },
      { "access-key": "\uFEFFa", secret_key: "s", "ca.crt": "\n" },
    ]
  ) assert.deepEqual(keysIn(SECRET, encoded(data)), { accessKey: "a", secretKey: "s" });
  assert.throws(() => keysIn(SECRET, encoded({ accessKey: "a b", secretKey: "s" })), /"accessKey" .* is no S3 key/);
  assert.throws(() => keysIn(SECRET, encoded({ accessKey: "a", secretKey: "s", cabundle: "x" })), /no certificate/);
});

Deno.test("a value keeps its spaces and loses its final line break, and anything but one line is refused", () => {
  const line = (value, key = "password") => lineIn(SECRET, encoded({ password: value }), key);
  assert.equal(line(" pä ss \r\n"), " pä ss ");
  assert.throws(() => line("\n"), /is empty/);
  assert.throws(() => line("a\nb"), /not one line/);
  assert.throws(() => line([0xff, 0x41]), /not text in UTF-8/);
  assert.throws(() => line("a".repeat(4097)), /longer than 4096/);
  assert.throws(() => line("a", "constructor"), /has no key "constructor"; it has password/);
});
