// Run by scripts/record-release. It writes what contract_test.ts reads.
import assert from "node:assert/strict";
import { KEYWAKE, test, useCluster } from "../support/mod.ts";
import { readContract } from "../support/releases/contract.ts";
import { recording, writeJson } from "../support/releases/fixtures.ts";

const { checkout, folder } = recording();
const cluster = useCluster();

/** The functions, properties and constants that the release's source gives a reason to. Check them for each release. */
const TAKES_A_REASON = "blocked failed heldUp HttpError KEY_LOST noted pending Problem reason".split(" ");
/** The reasons that stand in tuples and tables. */
const OTHER_REASONS = "AccessDenied Blocked ClockSkew CredentialsRefused GatewayError Timeout UnknownSource".split(" ");

function isReason({ word, use, inScript }) {
  return inScript ? word !== "Done" : TAKES_A_REASON.includes(use) || OTHER_REASONS.includes(word);
}

test("record the contract", async () => {
  const contract = await readContract(cluster, { program: KEYWAKE, checkout, isReason });
  assert.deepEqual(OTHER_REASONS.filter((reason) => !contract.reasons.includes(reason)), []);
  writeJson(`${folder}/contract.json`, contract);
});
