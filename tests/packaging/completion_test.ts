import assert from "node:assert/strict";
import { main } from "../../src/cli/program.ts";
import { run } from "../support/command.ts";
import { useCrds } from "../support/crds.ts";
import {
  eventually,
  inRepository,
  KEYWAKE,
  rule,
  secret,
  serviceAccount,
  startOperator,
  test,
  useCluster,
  writeKubeconfig,
} from "../support/mod.ts";
import { scratch } from "../support/scratch.ts";

const cluster = useCluster();
const { admin } = cluster;
useCrds(cluster, "Repository");
const CONTEXT = "arn:aws:eks:eu-west-1:1:cluster/prod";
let KUBECONFIG;

Deno.test.beforeAll(async () => {
  await admin.namespace("ledger");
  for (const name of ["db-login", "db-tls", "api"]) {
    await admin.create(secret("ledger", name, { a: "b" }), { keep: true });
  }
  await admin.create(secret("default", "elsewhere", { a: "b" }), { keep: true });
  const spec = { url: "s3:https://s3.example.com/backups", secretRef: { name: "restic" } };
  await admin.create({ kind: "Repository", metadata: { namespace: "ledger", name: "offsite" }, spec }, { keep: true });

  KUBECONFIG = await writeKubeconfig(cluster);
  const config = JSON.parse(await Deno.readTextFile(KUBECONFIG));
  const context = { ...config.contexts[0].context, namespace: "ledger" };
  config.contexts.push({ name: CONTEXT, context }, { name: "a$(true)", context });
  await Deno.writeTextFile(KUBECONFIG, JSON.stringify(config));
});

/** Completion offers nothing once it has taken 5 s, as it may on a busy machine. */
const patiently = (check) => eventually(check, { timeout: 60_000 });

async function offered(line, env = { KUBECONFIG }) {
  let printed = "";
  const write = (text) => printed += text;
  assert.equal(await main(["complete", "--", ...line.split(" ")], env, { writeOut: write, writeErr: write }), 0);
  return printed.split("\n").map((each) => each.split("\t")[0]).join(" ");
}

test("commands, flags, their values and objects are completed", async () => {
  for (
    const [line, expected] of [
      ["ro", "rotate rollout :4"],
      ["compl", "completion :4"],
      ["completion ", "bash zsh fish :4"],
      ["rollout pro", "promote :4"],
      ["trace --po", "--pods :4"],
      ["run --log-level ", "debug info warn error :4"],
      ["status --output=j", "json :4"],
      ["status --kubeconfig ", ":0"],
      ["status --context a", `${CONTEXT} :4`],
      ["trace -n led", "ledger :4"],
      ["history ", "secret/ configmap/ :6"],
      ["trace secret/", "secret/elsewhere :4"],
      ["trace -n ledger secret/db", "secret/db-login secret/db-tls :4"],
      ["-n ledger trace --pods Secrets/a", "Secrets/api :4"],
      [`wait --context ${CONTEXT} secret a`, "api :4"],
      ["trace -n ledger secret/api ", ":4"],
      ["trace -n ledger secret api ", ":4"],
      ["snapshots --namespace=ledger ", "offsite :4"],
      ["rotate ", ":4"],
      ["trace nothing/", ":4"],
      ["trace --no-such-flag secret/e", "secret/elsewhere :4"],
    ]
  ) await patiently(async () => assert.equal(await offered(line), expected, line));
});

test("with --server, a tenant gets the names that it may trace, and needs no kubeconfig", async () => {
  const { url } = await startOperator(cluster);
  const { token } = await serviceAccount(cluster, { rules: { ledger: [rule("trace", "secrets", "keywake.dev")] } });
  const asked = (line) => offered(`trace --server ${url} ${line}`, { KEYWAKE_TOKEN: token });
  await patiently(async () => {
    assert.equal(await asked("-n ledger secret/"), "secret/api secret/db-login secret/db-tls :4");
    assert.equal(await asked("-n ledger secret/db-t"), "secret/db-tls :4");
    assert.equal(await asked("-n default secret/"), ":4");
  });
});

test("a cluster that cannot be read offers nothing, and prints no error into the prompt", async () => {
  for (const file of ["/no/such/file", await writeKubeconfig(cluster, { token: "wrong" })]) {
    assert.equal(await offered("trace secret/", { KUBECONFIG: file }), ":4");
  }
});

/** A folder with keywake under each of its names, and a way to run a program with that folder as home and on PATH. */
function home() {
  const files = scratch();
  files.script("keywake", `exec "${KEYWAKE}" "$@"`);
  for (const name of ["kubectl-keywake", "kubectl_complete-keywake"]) {
    const deno = `"${inRepository(".tools/bin/deno")}" run -A --no-config "${inRepository("dist/keywake.js")}"`;
    files.write(name, `#!/bin/bash\nexec -a "$0" ${deno} "$@"\n`, { mode: 0o755 });
  }
  files.write("manifests.yaml", "");
  const PATH = [files.dir, inRepository(".tools/bin"), Deno.env.get("PATH")].join(":");
  const env = {
    PATH,
    KUBECONFIG,
    ZDOTDIR: files.dir,
    XDG_CONFIG_HOME: files.dir,
    XDG_DATA_HOME: files.dir,
    TERM: "vt100",
  };
  return { ...files, sh: (script) => run("bash", ["-c", script], { cwd: files.dir, env }) };
}

const TYPED = {
  "keywake his\t-n led\ts\tdb-l\t": "keywake history -n ledger secret/db-login",
  "keywake status --context arn:aws:e\t--kubeconfig mani\t":
    `keywake status --context ${CONTEXT} --kubeconfig manifests.yaml`,
};

/** Types into a shell on a terminal. Ctrl-A then goes back, to put an echo before the completed line. */
const typesInto = (shell, startup, settings) => async () => {
  using files = home();
  files.write(startup, settings);
  files.write("keys", `${Object.keys(TYPED).map((keys) => `${keys}\x01echo >>lines \n`).join("")}exit\n`);
  await files.sh(`script --quiet --return --command "${shell}" /dev/null <keys`);
  assert.deepEqual((await files.sh("cat lines")).trim().split("\n"), Object.values(TYPED));
};

const SHELLS = {
  "in Bash, also when they are read twice": typesInto(
    "bash --rcfile rc -i",
    "rc",
    `source /usr/share/bash-completion/bash_completion\n${"source <(keywake completion bash) 2>>lines\n".repeat(2)}`,
  ),
  "in zsh": typesInto(
    "zsh -i",
    ".zshrc",
    "bindkey -e; autoload compinit; compinit -u\nsource <(keywake completion zsh)\n",
  ),
  "in fish": async () => {
    using files = home();
    files.write("try", "keywake completion fish | source; complete -C 'keywake trace -n ledger secret/db'");
    assert.equal(await files.sh("fish try"), "secret/db-login\nsecret/db-tls\n");
  },
  "for kubectl keywake, whose help says so": async () => {
    using files = home();
    assert.match(await files.sh("kubectl __complete keywake trace -n ledger secret/a"), /^secret\/api\n:4\n/);
    const help = await files.sh("kubectl keywake wait --help");
    assert.match(help, /^Usage: kubectl keywake wait[^]*&& kubectl keywake wait secret\/db/);
    assert.match(await files.sh("kubectl keywake trace secret/api -n ledger"), /Secret ledger\/api/);
  },
};

for (const [name, check] of Object.entries(SHELLS)) {
  test(`the manual's lines make Tab work ${name}`, () => patiently(check));
}
