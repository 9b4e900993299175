import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { StaticTokens } from "../../../src/http/auth/static_tokens.ts";
import { scratch } from "../../support/scratch.ts";

async function accepted(tokens, candidates) {
  const verdicts = await Promise.all(candidates.map((candidate) => tokens.includes(candidate)));
  return candidates.filter((_, at) => verdicts[at]);
}

Deno.test("the variable and every line of the file count, however they were saved", async () => {
  using folder = scratch();
  const tokenFile = folder.write("tokens", '\uFEFFone \r\n\r\n#old\r\n\t"two"');
  const tokens = await StaticTokens.load({ token: "zero\n", tokenFile });
  assert.deepEqual(await accepted(tokens, ["zero", "one", "two", "#old", "", "ONE"]), ["zero", "one", "two"]);
});

Deno.test("a file in UTF-16 of either byte order is read, whatever its line ends", async () => {
  using folder = scratch();
  const utf16 = () => Buffer.from("\uFEFFone\r\ntwo\rthree\n", "utf16le");
  for (const bytes of [utf16(), utf16().swap16()]) {
    const tokens = await StaticTokens.load({ tokenFile: folder.write("tokens", bytes) });
    assert.deepEqual(await accepted(tokens, ["one", "two", "three"]), ["one", "two", "three"]);
  }
});

Deno.test("a change to the file holds at once, and a file that is gone accepts nothing", async () => {
  using folder = scratch();
  const tokenFile = folder.write("tokens", "one");
  const tokens = await StaticTokens.load({ tokenFile });
  folder.write("tokens", "two");
  assert.deepEqual(await accepted(tokens, ["one", "two"]), ["two"]);
  Deno.removeSync(tokenFile);
  assert.deepEqual(await accepted(tokens, ["one", "two"]), []);
});

Deno.test("a token that could never be sent is refused at the start, unquoted", async () => {
  using folder = scratch();
  await assert.rejects(StaticTokens.load({ tokenFile: folder.write("empty", "\n") }), /holds no token/);
  await assert.rejects(StaticTokens.load({ token: "two words" }), /KEYWAKE_TOKEN has a space/);
  await assert.rejects(
    StaticTokens.load({ tokenFile: folder.write("tokens", "one\nBearer s3cr3t") }),
    ({ message }) => message.startsWith("Line 2 of") && !message.includes("s3cr3t"),
  );
});

Deno.test("a token given in place of its file's path is not repeated", async () => {
  const tokenFile = `eyJhbGciOiJSUzI1NiJ9.e30.${"s3cr3t-".repeat(48)}`;
  await assert.rejects(StaticTokens.load({ tokenFile }), /in place of its path; save it in a file and name that$/);
});
