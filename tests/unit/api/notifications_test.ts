import assert from "node:assert/strict";
import { parseDestinations, wants } from "../../../src/api/notifications.ts";

const withFields = (fields) => `destinations:\n  - { name: ops, type: slack, secret: ops, ${fields} }\n`;
const parse = (text) => parseDestinations(text, "d.yaml");

Deno.test("filters read alike however they are typed, and leave out what they do not name", () => {
  for (
    const fields of [
      "events: [stalled, rolled-back], namespaces: [shop-*, 123, '!shop-test']",
      "events: 'Stalled, RolledBack', namespaces: 'shop-* 123 !shop-test'",
      "events: [' STALLED ', rolled_back], namespaces: ['Shop-*', '123', '!shop-test']",
    ]
  ) {
    const [destination] = parse(withFields(fields).replaceAll("\n", "\r\n"));
    const asked = ["stalled shop-a", "rolled-back 123", "landed shop-a", "stalled shop-test", "stalled other"];
    assert.deepEqual(asked.filter((each) => wants(destination, ...each.split(" "))), asked.slice(0, 2), fields);
  }
  assert.ok(wants(parse(withFields(""))[0], "backup-failed", "anywhere"));
  assert.deepEqual(parse("destinations:\n"), []);
});

Deno.test("a mistake is named with its place and its fix, and a URL is never quoted", () => {
  const url = "https://hooks.example/t0ken";
  for (
    const [text, message] of [
      [withFields(`url: "${url}"`), /destinations\.0\.url: a URL is a credential/],
      [`destinations: [{ name: ops, type: slack, secret: "${url}" }]`, /0\.secret: give the name of a Secret/],
      [`destinations: [{ name: "${url}", type: slack, secret: ops }]`, /0\.name: give a name/],
      [`destinations: [{ name: ops, type: "${url}", secret: ops }]`, /0\.type: a URL is a credential/],
      [withFields(`events: "${url}"`), /0\.events/],
      [withFields(`namespaces: "${url}"`), /0\.namespaces/],
      [withFields(`"${url}"`), /destinations\.0: a URL is a credential/],
      [`destinations: ["${url}"]`, /destinations\.0: expected/],
      [`destinations:\n\t- url: ${url}\n  x: [`, /not one valid YAML document at line/],
      [url, /the top level: expected/],
      [`"${url}": 1\ndestinations: []`, /the top level: a URL is a credential/],
      [withFields(`"a\\nb": 1`), /destinations\.0: "a\\nb" is not a field/],
      [withFields(`${"a".repeat(900)}: 1`), /destinations\.0: "a{80}…" is not a field/],
      [withFields("event: landed"), /did you mean "events"/],
      [withFields("events: [stall]"), /did you mean "stalled"/],
      [withFields("events: []"), /leave it out for all/],
      ["destinations: [{ name: ops, secret: ops }]", /0\.type: it is missing/],
      [withFields("") + "  - { name: OPS, type: teams, secret: b }", /two have one name/],
      [JSON.stringify({ destinations: Array(51).fill({ name: "a", type: "slack", secret: "a" }) }), /most is 50/],
    ]
  ) {
    assert.throws(() => parse(text), message, text);
    assert.throws(() => parse(text), (error) => !error.message.includes("t0ken"), text);
  }
});
