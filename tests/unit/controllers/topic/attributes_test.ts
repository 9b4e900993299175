import assert from "node:assert/strict";
import * as fc from "fast-check";
import * as v from "valibot";
import { BUCKET_TOPIC } from "../../../../src/api/resources/bucket_topic.ts";
import { attributesOf, holdsLogin } from "../../../../src/controllers/topic/attributes.ts";
import { ConditionError } from "../../../../src/controllers/topic/condition_error.ts";
import { holds } from "../../../support/property.ts";

const OTHER_FIELDS = { http: {}, amqp: { exchange: "events" }, kafka: { useSSL: true } };

function attributes(protocol, uri, { login = undefined, opaqueData = undefined, ...fields } = {}) {
  const endpoint = { [protocol]: { uri, ...OTHER_FIELDS[protocol], ...fields } };
  return attributesOf(v.parse(BUCKET_TOPIC.specSchema, { objectStoreName: "ceph", opaqueData, endpoint }), login);
}

Deno.test("a URI is sent in the form that the gateway reads", () => {
  for (
    const [protocol, uri, sent, login = false] of [
      ["http", " HTTPS://Events.example:8443/A?b=1&c=2\r\n", "https://Events.example:8443/A?b=1&c=2"],
      ["http", "http://host?token=1", "http://host/?token=1"],
      ["http", "http://host/users/@me", "http://host/users/@me"],
      ["http", "http://host:80/a@b", "http://host:80/a@b", true],
      ["http", "http://u:p%40ss@host", "http://u:p%40ss@host", true],
      ["amqp", "amqps://u:p@host:5671/%2f", "amqps://u:p@host:5671/%2f", true],
      ["kafka", "Kafka://broker:9092", "kafka://broker:9092"],
      ["kafka", "kafka://me@corp:p/#?:%41@broker", "kafka://me@corp:p/#?:%41@broker", true],
    ]
  ) {
    const made = attributes(protocol, uri);
    assert.deepEqual([made["push-endpoint"], holdsLogin(made)], [sent, login]);
  }
});

Deno.test("what the gateway would refuse or never deliver is refused with its cause", () => {
  for (
    const [protocol, uri, cause, fields] of [
      ["http", "ftp://host", /must begin with http:\/\/ or https:\/\//],
      ["kafka", "broker:9092", /must begin with kafka:\/\//],
      ["kafka", "kafka://a:9092,b:9092", /several hosts/],
      ["kafka", "kafka://", /no host/],
      ["http", "http://my_service/", /only letters, digits/],
      ["http", "http://[::1]:80", /IPv6/],
      ["http", "http://host:0", /port/],
      ["http", "http://host:65536", /port/],
      ["http", "http://host:", /port/],
      ["http", "http://host/a b", /white space/],
      ["http", "http://host/é", /outside ASCII/],
      ["http", "http://user@host", /half a login/],
      ["kafka", "kafka://:password@host", /half a login/],
      ["amqp", "amqp://u:p@ss@host", /%40/],
      ["amqp", "amqp://u:p:ss@host", /%3A/],
      ["amqp", "amqp://host", /exchange is blank/, { exchange: " " }],
      ["amqp", "amqp://host", /would misread/, { exchange: "a+b" }],
      ["kafka", "kafka://host", /useSSL/, { useSSL: false, login: { user: "u", password: "p" } }],
      ["kafka", "kafka://host", /choose another login/, { login: { user: "a:b", password: "100%" } }],
      ["kafka", "kafka://host", /as that setting/, { login: { user: "u", password: "a&ca-location=/b" } }],
      ["http", "http://host/?a=1&password=2", /as that setting/],
      ["http", "http://host", /opaqueData.*as that setting/, { opaqueData: "a&verify%2Dssl=false" }],
      ["http", "http://host", /NUL/, { opaqueData: "a\0" }],
    ]
  ) assert.throws(() => attributes(protocol, uri, fields), cause, uri);
});

Deno.test("a Kafka login that a URI cannot carry goes beside it", () => {
  for (const [user, password] of [["a:b", "p"], ["u", "p@ss"], ["u", "two words"]]) {
    const made = attributes("kafka", "kafka://old:login@broker", { login: { user, password } });
    assert.partialDeepStrictEqual(made, { "push-endpoint": "kafka://broker", "user-name": user, password });
    assert.ok(holdsLogin(made));
  }
});

Deno.test("any AMQP login comes back out of its URI", () => {
  const text = fc.string({ unit: "grapheme", minLength: 1 });
  holds(text, text, (user, password) => {
    const url = new URL(attributes("amqp", "amqp://host/v", { login: { user, password } })["push-endpoint"]);
    assert.deepEqual([url.username, url.password].map(decodeURIComponent), [user, password]);
    assert.equal(url.host, "host");
  });
});

Deno.test("an HTTP login from a Secret replaces the URI's, and its user name can have no colon", () => {
  const withUser = (user) => attributes("http", "https://a:b@host/x", { login: { user, password: "p@ss" } });
  assert.equal(withUser("u")["push-endpoint"], "https://u:p%40ss@host/x");
  assert.throws(() => withUser("u:v"), { reason: "UnsupportedLogin" });
});

Deno.test("no refusal quotes any part of a URI", () => {
  const piece = fc.constantFrom("hunter2", "://", ":", "@", "/", "?", "#", ",", "[", " ", "_", "&password=", "é", "9");
  const protocols = fc.constantFrom(...Object.keys(OTHER_FIELDS));
  let refused = 0;
  holds(protocols, fc.boolean(), fc.array(piece, { minLength: 1 }), (protocol, scheme, pieces) => {
    try {
      attributes(protocol, (scheme ? `${protocol}://` : "") + pieces.join(""));
    } catch (error) {
      refused++;
      assert.ok(error instanceof ConditionError);
      assert.doesNotMatch(error.message, /hunter2/);
    }
  });
  assert.ok(refused > 100);
});
