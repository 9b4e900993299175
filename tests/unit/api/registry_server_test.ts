import assert from "node:assert/strict";
import * as fc from "fast-check";
import { parseServer } from "../../../src/api/registry_server.ts";
import { UserError } from "../../../src/errors.ts";
import { holdsFor } from "../../support/property.ts";

const HUB = "https://index.docker.io/v1/";

Deno.test("a server is accepted as people write it", () => {
  const cases = [
    ["registry.example.com", "registry.example.com", "registry.example.com"],
    [" HTTPS://Registry.Example.com/\r\n", "registry.example.com", "registry.example.com"],
    ["http://localhost:5000/v2/", "localhost:5000", "localhost:5000"],
    ["oci://ghcr.io/acme//charts/", "ghcr.io/acme/charts", "ghcr.io"],
    ["a.test/v2/v1/app", "a.test/v2/v1/app", "a.test"],
    ["[::1]:5000", "[::1]:5000", "[::1]:5000"],
    ["*.example.com", "*.example.com", "*.example.com"],
    ["docker.io/acme", "docker.io/acme", "registry-1.docker.io"],
    ...[
      "docker.io",
      "index.docker.io",
      HUB,
      "registry-1.docker.io/v2",
      "https://hub.docker.com",
      "registry.hub.docker.com",
    ]
      .map((alias) => [alias, HUB, "registry-1.docker.io"]),
  ];
  for (const [text, key, host] of cases) assert.partialDeepStrictEqual(parseServer(text), { key, host }, text);
});

Deno.test("a mistake in a server is named, and its text is not repeated", () => {
  const cases = [
    ["https://robot:hunter2@example.com", /holds a login/],
    ["ftp://hunter2.example.com", /scheme/],
    ["hunter2 example.com", /not a host name/],
    ["example.com:hunter2", /not a host name/],
    ["example.com:99999", /not a host name/],
    ["example.com/app:hunter2", /leave out any tag/],
    ["https://", /not a host name/],
    ["a".repeat(1_000_000), /longer than/],
  ];
  for (const [text, words] of cases) {
    assert.throws(() => parseServer(text), ({ message }) => words.test(message) && !message.includes("hunter2"));
  }
});

Deno.test("any text is refused with a UserError, or gives a key that stands for itself", async () => {
  const pieces = fc.constantFrom("https://", "docker.io", "a", "B", ".", "/", ":", "80", "-", "*", " ", "?", "[", "]");
  await holdsFor(2000, fc.array(pieces, { maxLength: 8 }), (parts) => {
    try {
      const { key } = parseServer(parts.join(""));
      assert.equal(parseServer(key).key, key);
    } catch (error) {
      if (!(error instanceof UserError)) throw error;
    }
  });
});
