import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { inRepository } from "../paths.ts";

const FOLDER = inRepository("tests/fixtures/releases");

/** Every recorded release, as `{ name, folder }`. A new folder is tested with no change to the tests. */
export function releases() {
  const names = readdirSync(FOLDER, { withFileTypes: true }).filter((each) => each.isDirectory());
  assert.ok(names.length > 0, `${FOLDER} holds no release`);
  return names.map(({ name }) => ({ name, folder: `${FOLDER}/${name}` }));
}

/** For a recorder: the checkout of the release, and the folder to write to. */
export function recording() {
  const [checkout, folder] = [Deno.env.get("RECORD_CHECKOUT"), Deno.env.get("RECORD_FOLDER")];
  assert.ok(checkout && folder, "Run a recorder through scripts/record-release");
  return { checkout, folder };
}

export const readJson = (path) => JSON.parse(Deno.readTextFileSync(path));
export const writeJson = (path, value) => Deno.writeTextFileSync(path, `${JSON.stringify(value, undefined, 2)}\n`);
