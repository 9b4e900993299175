import assert from "node:assert/strict";
import { load, loadAll } from "js-yaml";
import { run } from "../command.ts";
import { scratch } from "../scratch.ts";
import { observeRunning } from "./running.ts";
import { scanSource } from "./source_scan.ts";

export const PARTS = [
  "commands",
  "flags",
  "variables",
  "routes",
  "jsonFields",
  "reasons",
  "metrics",
  "annotations",
  "crdFields",
  "chartValues",
];

/** The variables that belong to no flag. */
const OTHER_VARIABLES = [
  "KEYWAKE_TOKEN",
  "ES_Reflector__Watcher__Timeout",
  "ES_Reflector__Watcher__ExcludedNamespaces",
];

/**
 * What a keywake offers its users, as a sorted list of lines for each of PARTS. The recorder and the test both call
 * this, so their lines compare. `isReason` picks the reasons among the capitalised words in the source.
 */
export async function readContract(cluster, { program, checkout, isReason = (_word) => true }) {
  const source = scanSource(checkout);
  const commands = await readCommands(program);
  const crds = loadAll(await run(program, ["crds"])).filter(Boolean);
  const running = await observeRunning(cluster, { program, crds, annotationNames: [...source.lowerCase] });
  const chartFile = (name) => load(Deno.readTextFileSync(`${checkout}/deploy/helm/keywake/${name}`));
  const { operations, schemas } = running;
  const contract = {
    commands: [...commands.keys()].filter(Boolean),
    flags: [...commands].flatMap(([command, flags]) => flags.map((flag) => `${command} ${flag}`.trim())),
    variables: [...await variablesReadBy(program, commands), ...running.variables],
    routes: [...operations.flatMap(routeLines), ...running.otherRoutes],
    jsonFields: [
      ...operations.flatMap(replyFields),
      ...Object.entries(schemas).flatMap(([name, schema]) => schemaLines(`${name} `, schema)),
      ...Object.entries(running.outputs).flatMap(([name, value]) => valuePaths(`${name} `, value)),
    ],
    reasons: [...source.words.filter(isReason).map(({ word }) => word), ...running.reasons],
    metrics: running.metrics,
    annotations: [...source.keys, ...running.annotations],
    crdFields: crds.flatMap(crdLines),
    chartValues: [
      ...schemaLines("", chartFile("values.schema.json")),
      ...valuePaths("default ", chartFile("values.yaml")),
    ],
  };
  return Object.fromEntries(PARTS.map((part) => [part, [...new Set(contract[part])].sort()]));
}

/** The flags in each command's help. Those of keywake itself are under "". */
async function readCommands(program) {
  // A line has one flag with its description, or several by name only.
  const flagsIn = (help) =>
    [...help.matchAll(/^ {2}(?:-\w, )?--[-a-z]+(?: --[-a-z]+)*/gm)].flatMap(([flags]) => flags.match(/-[-\w]+/g));
  const help = await run(program, ["--help"]);
  const commands = new Map([["", flagsIn(help)]]);
  const listed = help.split("\n\n").filter((section) => /^.*commands:\n/i.test(section)).join("\n");
  for (const [name] of listed.matchAll(/(?<=^ {2})[-a-z]+/gm)) {
    commands.set(name, name === "help" ? [] : flagsIn(await run(program, [name, "--help"])));
  }
  return commands;
}

/** A variable is read if nonsense in it changes the error of a command whose kubeconfig names no cluster. */
async function variablesReadBy(program, commands) {
  using folder = scratch();
  const KUBECONFIG = folder.write("kubeconfig", { "current-context": "none" });
  const errorOf = async (command, env = {}) => {
    const args = [command, ...["trace", "wait"].includes(command) ? ["secret/db"] : []];
    const { code, stderr } = await new Deno.Command(program, { args, env: { KUBECONFIG, ...env } }).output();
    assert.equal(code, 1, `keywake ${command} did not fail`);
    // A warning about an unknown variable may come before the error.
    return new TextDecoder().decode(stderr).trim().split("\n").at(-1);
  };
  const tried = new Set(["KEYWAKE_HELP"]);
  const read = [];
  // First on run, since the other commands read KEYWAKE_TOKEN_FILE only beside --server.
  for (const [command, flags] of [["run", commands.get("run")], ...commands]) {
    // Only its flag narrows an audit, a plan or the status, so the variable of --namespace is tried on another command.
    const own = flags.filter((flag) => command && flag.startsWith("--"))
      .filter((flag) => flag !== "--namespace" || !["audit", "plan", "status"].includes(command))
      .map((flag) => `KEYWAKE_${flag.slice(2).replaceAll("-", "_").toUpperCase()}`);
    const untried = [...own, ...command === "run" ? OTHER_VARIABLES : []].filter((name) => !tried.has(name));
    if (untried.length === 0) continue;
    const usual = await errorOf(command, { KEYWAKE_NO_SUCH_VARIABLE: "% %" });
    assert.equal(await errorOf(command), usual, "The error differs from run to run, so a change would prove nothing");
    for (const name of untried) {
      tried.add(name);
      if (await errorOf(command, { [name]: "% %" }) !== usual) read.push(name);
    }
  }
  return read;
}

function routeLines({ route, parameters, responses }) {
  const queries = parameters.filter((each) => each.in === "query").map(({ name }) => `${route} ?${name}`);
  return [route, ...queries, ...Object.keys(responses).map((code) => `${route} ${code}`)];
}

function replyFields({ route, responses }) {
  return Object.entries(responses)
    .flatMap(([code, { content }]) => schemaLines(`${route} ${code} `, content?.["application/json"].schema));
}

function crdLines({ spec: { group, names: { kind, plural, shortNames = [], categories = [] }, scope, versions } }) {
  return [
    `${kind} is ${scope}`,
    ...[plural, ...shortNames, ...categories].map((name) => `${kind} is listed as ${name}`),
    ...versions.filter(({ served }) => served).flatMap(({ name, schema, additionalPrinterColumns = [] }) => [
      ...additionalPrinterColumns.map((column) => `${kind} has the column ${column.name}`),
      ...schemaLines(`${group}/${name} ${kind} `, schema.openAPIV3Schema),
    ]),
  ];
}

/** `.a.b[]: string` for each field of a JSON Schema, and `.a.c = "x"` for each value that it lists. */
function schemaLines(path, schema) {
  if (typeof schema !== "object") return [];
  const { type = [], properties = {}, items, additionalProperties, anyOf = [], oneOf = [], $ref } = schema;
  const values = schema.enum ?? ("const" in schema ? [schema.const] : []);
  const types = [type, $ref?.split("/").at(-1) ?? []].flat();
  return [
    ...path.trim() === "" || path.endsWith(" ") ? [] : types.map((each) => `${path}: ${each}`),
    ...values.map((value) => `${path} = ${JSON.stringify(value)}`),
    ...Object.entries(properties).flatMap(([name, inner]) => {
      const lines = schemaLines(`${path}.${name}`, inner);
      return lines.length > 0 ? lines : [`${path}.${name}`];
    }),
    ...schemaLines(`${path}[]`, items),
    ...schemaLines(`${path}.*`, additionalProperties),
    ...[...anyOf, ...oneOf].flatMap((inner) => schemaLines(path, inner)),
  ];
}

/** The path of each field in a value. */
function valuePaths(path, value) {
  if (Array.isArray(value)) return value.flatMap((each) => valuePaths(`${path}[]`, each));
  if (typeof value !== "object" || value === null) return [];
  return Object.entries(value).flatMap(([name, inner]) => [`${path}.${name}`, ...valuePaths(`${path}.${name}`, inner)]);
}
