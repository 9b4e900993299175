import assert from "node:assert/strict";
import { KEYWAKE } from "./paths.ts";

/** Runs `keywake audit`, and returns `{ code, stdout, stderr }`. */
export async function runAudit({ kubeconfig }, ...flags) {
  const args = ["audit", "--kubeconfig", kubeconfig, ...flags];
  const { code, stdout, stderr } = await new Deno.Command(KEYWAKE, { args, stdin: "null" }).output();
  return { code, stdout: new TextDecoder().decode(stdout), stderr: new TextDecoder().decode(stderr) };
}

/** The audit's JSON, with its exit `code`. */
export async function audited(login, ...flags) {
  const { code, stdout, stderr } = await runAudit(login, "-o", "json", ...flags);
  assert.equal(stderr, "");
  return { code, ...JSON.parse(stdout) };
}

/** Each finding as `type objects [keys] < readers`, sorted. The test's prefix is taken off the namespaces. */
export function briefly({ findings }) {
  const names = (refs) => refs.map(({ namespace, name }) => `${namespace.replace(/^[^-]+-/, "")}/${name}`).join(" ");
  return findings.map(({ type, objects, keys, readers }) =>
    `${type} ${names(objects)}${keys ? ` [${keys}]` : ""}${readers.length > 0 ? ` < ${names(readers)}` : ""}`
  ).sort();
}
