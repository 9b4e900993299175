import assert from "node:assert/strict";
import { cpSync } from "node:fs";
import { load } from "js-yaml";
import { VERSION } from "../../src/version.ts";
import { run } from "../support/command.ts";
import { helm } from "../support/helm.ts";
import { inRepository } from "../support/paths.ts";
import { scratch } from "../support/scratch.ts";

const WORKFLOW = inRepository(".github/workflows/release.yaml");
const read = (path) => Deno.readTextFileSync(inRepository(path));

Deno.test("the release workflow passes actionlint, and so do its scripts", async () => {
  const { success, stdout } = await new Deno.Command(inRepository(".tools/bin/actionlint"), { args: [WORKFLOW] })
    .output();
  assert.ok(success, new TextDecoder().decode(stdout));
});

Deno.test("only the job that waits for all the others may publish", () => {
  const { permissions, jobs: { publish, ...others } } = load(Deno.readTextFileSync(WORKFLOW));
  assert.deepEqual(publish.needs.toSorted(), Object.keys(others).toSorted());
  assert.deepEqual(permissions, { contents: "read" });
  assert.deepEqual(Object.values(others).filter((job) => job.permissions || job["continue-on-error"]), []);
});

Deno.test("a runner without root or conda has, or can download, all that the end-to-end tests need on kind", () => {
  const needs = [...read("scripts/lib/tiers.sh").matchAll(/^e2e +(\S+) +(?:setup|debian:(\S+))$/gm)];
  const installed = /apt-get install (.*)/.exec(Deno.readTextFileSync(WORKFLOW))[1].split(" ");
  const hasMaker = (tool) => new RegExp(`^${tool} .* \\w+$`, "m").test(read("scripts/setup"));
  assert.ok(needs.length > 0);
  const missing = needs.filter(([, tool, debian]) => debian ? !installed.includes(debian) : !hasMaker(tool));
  assert.deepEqual(missing.map(([, tool]) => tool), []);
});

Deno.test("the Containerfile builds with the pinned Deno", () => {
  const [, pinned] = /^deno +deno +(\S+)/m.exec(read("scripts/setup"));
  assert.equal(/^ARG BUILDER=.*?([\d.]+)$/m.exec(read("Containerfile"))[1], pinned);
});

Deno.test("keywake runs with no unstable flag, since a compiled executable ignores some of them", async () => {
  const flags = await run("bash", [
    "-c",
    'source "$0"; echo "${RUNTIME_FLAGS[@]}"',
    inRepository("scripts/lib/runtime_flags.sh"),
  ]);
  assert.match(flags, /--allow-net/);
  assert.doesNotMatch(flags, /--unstable/);
});

Deno.test("a packaged chart and install.yaml name the published image, and the checksums hold", async () => {
  using files = scratch();
  const folder = `${files.dir}/release`;
  const pack = (repository) =>
    run(inRepository("scripts/package"), [repository, folder, files.script("keywake-x", "")]);
  await assert.rejects(pack("example.com/keywake:1"), /without a tag/);
  await pack("example.com/team/keywake");

  const chart = `keywake-${VERSION}.tgz`;
  const image = `image: "example.com/team/keywake:${VERSION}"`;
  assert.ok((await helm(["template", "keywake", `${folder}/${chart}`])).includes(image));
  assert.ok(Deno.readTextFileSync(`${folder}/install.yaml`).includes(image));
  assert.deepEqual(
    (await run("sha256sum", ["--check", "SHA256SUMS"], { cwd: folder })).trim().split("\n").toSorted(),
    ["argocd-health.yaml: OK", "install.yaml: OK", `${chart}: OK`, "keywake-x: OK"],
  );
});

Deno.test("the krew manifest names an archive for each platform, with its checksum, the plugin and the licence", async () => {
  using files = scratch();
  const [folder, project] = [`${files.dir}/release`, "https://example.com/team/keywake"];
  const pack = (...names) =>
    run(inRepository("scripts/package"), [
      "--krew",
      project,
      "example.com/keywake",
      folder,
      ...names.map((name) => files.script(name, `echo ${name}`)),
    ]);
  await assert.rejects(pack("keywake"), /cannot tell the platform/);
  await pack("keywake-linux-x64", "keywake-macos-arm64");

  const { metadata, spec } = load(Deno.readTextFileSync(`${folder}/keywake.yaml`));
  assert.deepEqual([metadata.name, spec.version], ["keywake", `v${VERSION}`]);
  const installed = [];
  for (const { selector: { matchLabels: { os, arch } }, uri, sha256, bin } of spec.platforms) {
    const archive = uri.replace(`${project}/releases/download/v${VERSION}`, folder);
    assert.ok((await run("sha256sum", [archive])).startsWith(sha256));
    assert.equal(await run("tar", ["-xvzf", archive, "-C", files.dir]), `${bin}\nLICENSE\n`);
    installed.push(`${os}/${arch} ${await run(`${files.dir}/${bin}`, [])}`);
  }
  assert.deepEqual(installed, ["linux/amd64 keywake-linux-x64\n", "darwin/arm64 keywake-macos-arm64\n"]);
});

Deno.test("a new rule in a controller makes the check of generated files fail, until they are generated", async () => {
  using copy = scratch();
  for (const path of ["deno.json", "deno.lock", "deploy", "docs", "scripts", "src"]) {
    cpSync(inRepository(path), `${copy.dir}/${path}`, { recursive: true });
  }
  Deno.symlinkSync(inRepository(".tools"), `${copy.dir}/.tools`);
  const controller = "src/controllers/mirror/controller.ts";
  copy.write(controller, read(controller).replaceAll('"delete"', '"delete", "deletecollection"'));

  const generate = (...args) => run(`${copy.dir}/scripts/generate`, args);
  await assert.rejects(
    generate("--check"),
    /out of date: .*access\.yaml, deploy\/install\.yaml; run scripts\/generate/,
  );
  await generate();
  assert.match(Deno.readTextFileSync(`${copy.dir}/deploy/install.yaml`), /deletecollection/);
});
