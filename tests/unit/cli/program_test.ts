import assert from "node:assert/strict";
import manifest from "../../../deno.json" with { type: "json" };
import { main } from "../../../src/cli/program.ts";

async function keywake(...args) {
  const result = { out: "", err: "" };
  const output = { writeOut: (text) => result.out += text, writeErr: (text) => result.err += text };
  const code = await main(args, {}, output);
  return { code, ...result };
}

Deno.test("--version prints the manifest's", async () => {
  assert.deepEqual(await keywake("--version"), { code: 0, out: `${manifest.version}\n`, err: "" });
});

Deno.test("help has examples, and is also what no command gets", async () => {
  for (const args of [["--help"], ["run", "--help"], ["help", "run"]]) {
    const { code, out } = await keywake(...args);
    assert.equal(code, 0);
    assert.match(out, /Examples:[^]*keywake run/);
  }
  const { code, err } = await keywake();
  assert.equal(code, 1);
  assert.match(err, /Usage: keywake/);
});

Deno.test("a reading command's help has its own flags first, and those of run by name only", async () => {
  const { out } = await keywake("wait", "--help");
  assert.match(out, /--namespace <[^]*--timeout <[^]*--output <[^]*--server <[^]*--kubeconfig <[^]* --compat[ \n]/);
  assert.doesNotMatch(out, /--compat </);
});

for (
  const [line, message] of [
    ["rnu", /unknown command 'rnu'.*Did you mean run/],
    ["run extra", /too many arguments.*see --help/],
    ["run --namespace a", /Did you mean --namespaces/],
    ["run --token=s3cr3t", /unknown option '--token'/],
    ["run --listen", /--listen.*argument missing/],
    ["run --listen http://localhost:80", /--listen: .* is not HOST:PORT/],
    ["run --listen :65536", /is not HOST:PORT/],
    ["run --namespaces=", /--namespaces is empty/],
    ["run --namespaces=,", /names no namespace/],
    ["run --namespaces team-*", /globs do not work here/],
    ["run --source-namespaces=,", /names no namespace/],
    ["run --exclude-namespaces team-.*", /not regular expressions/],
    ["run --controllers miror", /did you mean "mirror"/],
    ["run --compat none,reflector", /"none" cannot stand beside/],
    ["run --concurrency 1.5", /whole number from 1 to 1024/],
    ["run --concurrency 1025", /whole number from 1 to 1024/],
    ["run --watch-timeout 500ms", /500ms is too short; the least is 1s/],
    ["run --delete-grace 60", /a number and a unit/],
    ["run --leader-elect=maybe", /neither true nor false/],
    ["run --log-level loud", /not one of debug, info, warn, error/],
    ["run --tls-cert-file tls.crt", /needs --tls-key-file too/],
    ["run --token-file no-such-file", /"no-such-file": there is no such file/],
  ]
) {
  Deno.test(`keywake ${line} is refused in one line`, async () => {
    const { code, out, err } = await keywake(...line.split(" "));
    assert.deepEqual([code, out], [1, ""]);
    assert.match(err, /^keywake: .*\n$/);
    assert.match(err, message);
    assert.doesNotMatch(err, /s3cr3t/);
  });
}
