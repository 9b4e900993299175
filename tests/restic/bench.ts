import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { createCipheriv, createHash, randomBytes, scryptSync } from "node:crypto";
import { cpSync } from "node:fs";
import { choose, findWork } from "../../src/controllers/backup/choose.ts";
import { commandFor, dumpWrapper } from "../../src/model/backup/command.ts";
import { explain } from "../../src/model/backup/explain.ts";
import { parseReport } from "../../src/model/backup/report.ts";
import { run } from "../support/command.ts";
import { eventually } from "../support/eventually.ts";
import { locate } from "../support/image.ts";
import { scratch } from "../support/scratch.ts";

/** Root can read every file, so as root the script runs without the capabilities for that. */
const UNPRIVILEGED = Deno.uid() === 0 ? [await locate("setpriv"), "--bounding-set=-all", "--inh-caps=-all"] : [];

/** A folder with nothing but restic and busybox, as in restic's image, and a repository with no key. */
const template = scratch();
globalThis.addEventListener("unload", () => template[Symbol.dispose]());
const BIN = `${template.dir}/bin`;
await Deno.mkdir(BIN);
for (const program of ["restic", "busybox"]) await Deno.copyFile(await locate(program), `${BIN}/${program}`);
await run(`${BIN}/busybox`, ["--install", "-s", BIN]);
const first = ["--no-cache", "--insecure-no-password", "--repo", `${template.dir}/repository`];
await run(`${BIN}/restic`, [...first, "init"], { clearEnv: true });
const MASTER_KEY = await run(`${BIN}/restic`, [...first, "cat", "masterkey"], { clearEnv: true });
await Deno.remove(`${template.dir}/repository/keys`, { recursive: true });

/** A key file as restic's design document has it, but cheap to open: its own take half a second on every command. */
function cheapKey(password) {
  const [salt, nonce, cost] = [randomBytes(64), randomBytes(16), { N: 2, r: 1, p: 1 }];
  const key = scryptSync(password, salt, 64, cost);
  const encrypted = createCipheriv("aes-256-ctr", key.subarray(0, 32), nonce).update(MASTER_KEY);
  const number = (bytes) => BigInt(`0x${Buffer.from(bytes).reverse().toString("hex")}`);
  const r = number(key.subarray(48)) & 0x0ffffffc0ffffffc0ffffffc0fffffffn;
  let sum = 0n;
  for (let at = 0; at < encrypted.length; at += 16) {
    sum = (sum + number([...encrypted.subarray(at, at + 16), 1])) * r % (2n ** 130n - 5n);
  }
  sum += number(createCipheriv("aes-128-ctr", key.subarray(32, 48), nonce).update(Buffer.alloc(16)));
  const poly1305 = Buffer.from(BigInt.asUintN(128, sum).toString(16).padStart(32, "0"), "hex").reverse();
  const data = Buffer.concat([nonce, encrypted, poly1305]).toString("base64");
  return JSON.stringify({ kdf: "scrypt", ...cost, salt: salt.toString("base64"), data });
}

/** Runs the Jobs' script against a repository in a folder. A password's slot is named as the password is. */
export function bench({ keys = ["one"] } = {}) {
  const folder = scratch();
  const { dir } = folder;
  const [repository, data] = [`${dir}/repository`, `${dir}/data`];
  if (keys.length > 0) cpSync(`${template.dir}/repository`, repository, { recursive: true });
  for (const key of keys.map(cheapKey)) {
    folder.write(`repository/keys/${createHash("sha256").update(key).digest("hex")}`, key);
  }
  for (const password of ["one", "two", "three"]) folder.write(`passwords/${password}`, password);
  Deno.mkdirSync(data);
  const env = { PATH: BIN, RESTIC_REPOSITORY: repository, RESTIC_CACHE_DIR: `${dir}/cache` };
  const holders = [];
  let runs = 0;

  return {
    dir,
    data,
    repository,
    write: (name, text, options?) => folder.write(`data/${name}`, text, options),
    read: (name) => Deno.readTextFileSync(`${data}/${name}`),
    files: () => [...Deno.readDirSync(data)].map(({ name }) => name).sort(),
    count: (part) => [...Deno.readDirSync(`${repository}/${part}`)].length,

    start(work, { password = "one", distrusted = [], options = [], lockWait = "0s", variables = {}, readOnly } = {}) {
      const temporary = Deno.makeTempDirSync({ dir });
      const paths = { report: `${temporary}/report`, passwords: `${dir}/passwords`, data, pipe: temporary };
      Deno.writeTextFileSync(paths.report, "");
      const [shell, ...args] = commandFor(work, { password, options, readOnly, distrusted, lockWait, paths });
      const [program, ...rest] = [...UNPRIVILEGED, `${BIN}/${shell}`, ...args];
      const process = new Deno.Command(program, {
        args: rest,
        clearEnv: true,
        env: { ...env, TMPDIR: temporary, ...variables },
        stdout: "null",
        stderr: "null",
      }).spawn();
      const ended = process.status.then(({ code }) => {
        const message = Deno.readTextFileSync(paths.report);
        assert.ok(Buffer.byteLength(message) < 4096, "The report would be cut");
        const report = parseReport(message);
        assert.equal(code === 0, report.reason === "Done", message);
        const { reason, message: explained } = explain(report, { redacted: report.errors.join("; "), now: Date.now() });
        return { ...report, reason: reason || undefined, message: explained };
      });
      const waitsForLock = () => eventually(() => /waiting up to/.test(Deno.readTextFileSync(`${temporary}/out`)));
      /** Starts the dump's container, as a process group of its own. */
      const dump = (...command) =>
        new Deno.Command(`${BIN}/setsid`, { args: [...dumpWrapper(temporary), ...command], env, stderr: "null" })
          .spawn();
      return { process, ended, waitsForLock, dump };
    },
    run(work, setting?) {
      return this.start(work, setting).ended;
    },
    async done(work, setting?) {
      const report = await this.run(work, setting);
      assert.equal(report.reason, "Done", JSON.stringify(report));
      return report;
    },
    backup: (fields = {}) => ({
      task: "backup",
      host: "ns/a",
      configuration: "ns/c",
      repositoryUid: "r1",
      claimUid: "u1",
      claimCreated: "2020-01-01T00:00:00Z",
      run: `run-${++runs}`,
      exclude: [],
      ...fields,
    }),
    /** Both Jobs of a RestoreSession with this spec, in the cluster of the Repository `own`. */
    async restore({ own = "r1", ...fields } = {}, setting?) {
      const spec = { target: { name: "a" }, snapshot: "latest", ...fields };
      const work = findWork(spec, "ns");
      const listing = await this.run(work, setting);
      if (listing.reason !== "Done") return listing;
      const found = choose(spec, work.host, listing, ({ repositoryUid }) => repositoryUid === own);
      if (found.snapshot === undefined) return found;
      const report = await this.run({ ...spec, ...found, task: "restore", isDump: !!spec.source?.dump }, setting);
      return { ...report, ...found, bytes: report.bytes };
    },
    async restored(fields?, setting?) {
      const report = await this.restore(fields, setting);
      assert.deepEqual([report.reason, report.differences], ["Done", 0], JSON.stringify(report));
      return report;
    },
    /** Changes four bytes of the largest pack, and returns its ID. */
    async damagePack() {
      const [path] = (await run("sh", ["-c", 'ls -S "$0"/data/*/*', repository])).split("\n");
      await Deno.chmod(path, 0o600);
      const bytes = await Deno.readFile(path);
      await Deno.writeFile(path, bytes.map((byte, at) => at >= 1000 && at < 1004 ? ~byte : byte));
      return path.split("/").at(-1);
    },

    /** The setting in which a script stands in for restic. */
    withRestic(body) {
      folder.write("stand-in/restic", `#!${BIN}/sh\n${body}`, { mode: 0o755 });
      return { variables: { PATH: `${dir}/stand-in:${BIN}` } };
    },

    /** The setting for a store that takes new snapshots and refuses to delete any. */
    appendOnly() {
      return this.withRestic(`
        case " $* " in *" forget "*) chmod a-w "$RESTIC_REPOSITORY/snapshots" ;; esac
        ${BIN}/restic "$@"
        code=$?
        chmod u+w "$RESTIC_REPOSITORY/snapshots"
        exit $code`);
    },

    /** The setting in which restic has a second, not a minute, to open the repository. */
    impatient() {
      return this.withRestic(`[ "$1" != version ] || exec ${BIN}/restic version\nexec timeout 1 ${BIN}/restic "$@"`);
    },

    /** The setting in which a shell command runs right after restic has restored. */
    afterRestore(command) {
      return this.withRestic(`${BIN}/restic "$@" || exit\ncase " $* " in *" restore "*) ${command} ;; esac`);
    },

    /** Plain restic. */
    restic(args, password = "one", variables = {}) {
      return run(`${BIN}/restic`, args, { clearEnv: true, env: { ...env, RESTIC_PASSWORD: password, ...variables } });
    },
    async snapshots() {
      return JSON.parse(await this.restic(["snapshots", "--json", "--no-lock"])).map(({ id }) => id);
    },
    /** Another restic, which holds its lock until it is killed or released. */
    async holdLock({ exclusive = false } = {}) {
      const holder = new Deno.Command(`${BIN}/restic`, {
        args: exclusive ? ["key", "passwd"] : ["backup", "--quiet", "--stdin"],
        clearEnv: true,
        env: { ...env, RESTIC_PASSWORD: "one" },
        stdin: "piped",
        stdout: "null",
        stderr: "null",
      }).spawn();
      const kill = async () => {
        holders.splice(holders.indexOf(kill), 1);
        holder.kill("SIGKILL");
        await holder.status;
        await holder.stdin.close().catch(() => {});
      };
      holders.push(kill);
      await eventually(() => [...Deno.readDirSync(`${repository}/locks`)].some(({ name }) => /^\w{64}$/.test(name)));
      const release = async () => {
        holders.splice(holders.indexOf(kill), 1);
        await holder.stdin.close();
        await holder.status;
      };
      return { pid: holder.pid, kill, release };
    },
    async [Symbol.asyncDispose]() {
      for (const kill of [...holders]) await kill();
      await run("chmod", ["-R", "u+rwX", dir]);
      folder[Symbol.dispose]();
    },
  };
}

export const tidy = (retention?) => ({ task: "tidy", own: ["r1"], retention });

/** Retention for the claims whose newest snapshots these are. */
export const keepLast = (count, newest, prune = false) =>
  tidy({ policy: { keepLast: count, prune }, configuration: "ns/c", newest });
