import assert from "node:assert/strict";
import { cpSync } from "node:fs";
import { run } from "../support/command.ts";
import { tokensOf } from "../support/markdown.ts";
import { inRepository } from "../support/paths.ts";
import { scratch } from "../support/scratch.ts";

Deno.test("the controller in CONTRIBUTING.md compiles, gets its RBAC rules and passes its test", async () => {
  using copy = scratch();
  for (const path of ["deno.json", "deno.lock", "main.ts", "deploy", "docs", "scripts", "src", "tests/support"]) {
    cpSync(inRepository(path), `${copy.dir}/${path}`, { recursive: true });
  }
  Deno.symlinkSync(inRepository(".tools"), `${copy.dir}/.tools`);
  const inCopy = (program, ...args) =>
    run(program, args, { cwd: copy.dir, env: { TEST_EXECUTABLE: "", NO_COLOR: "1" } });
  const read = (path) => Deno.readTextFileSync(`${copy.dir}/${path}`);

  for (const { text } of tokensOf("CONTRIBUTING.md", "code").filter(({ lang }) => lang === "ts")) {
    copy.write(/^\/\/ (\S+)/.exec(text)[1], text);
  }
  const [list, values] = ["src/controllers/all.ts", "deploy/helm/keywake/values.yaml"];
  copy.write(list, `import { expiry } from "./expiry/controller.ts";\n${read(list).replace("= [", "= [expiry,")}`);
  copy.write(values, read(values).replace(/^controllers:$/m, "controllers:\n  expiry: true"));

  await inCopy(Deno.execPath(), "check", "--quiet", "src/controllers/expiry");
  await inCopy(`${copy.dir}/scripts/generate`);
  assert.match(read("deploy/helm/keywake/generated/access.yaml"), /expiry/);
  assert.match(await inCopy(`${copy.dir}/scripts/test`, "tests/integration/expiry_test.ts"), /^1 passed, 0 failed$/m);
});
