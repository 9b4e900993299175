import assert from "node:assert/strict";
import { inRepository, KEYWAKE, test, useCluster } from "../support/mod.ts";
import { PARTS, readContract } from "../support/releases/contract.ts";
import { readJson, releases } from "../support/releases/fixtures.ts";

const cluster = useCluster();

test("nothing that a release offered has gone", async (context) => {
  const offered = await readContract(cluster, { program: KEYWAKE, checkout: inRepository("") });
  for (const { name, folder } of releases()) {
    const released = readJson(`${folder}/contract.json`);
    for (const part of PARTS) {
      await context.step(`the ${part} of ${name}`, () => {
        assert.ok(released[part].length > 0, `${name} has recorded no ${part}`);
        const gone = released[part].filter((line) => !offered[part].includes(line));
        assert.ok(gone.length === 0, `Users of ${name} rely on these ${part}; bring them back:\n${gone.join("\n")}`);
      });
    }
  }
});
