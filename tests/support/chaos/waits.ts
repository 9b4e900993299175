import assert from "node:assert/strict";
import { setTimeout as pause } from "node:timers/promises";
import { eventually } from "../eventually.ts";
import { KEYWAKE } from "../paths.ts";
import { pathOf } from "../rotation.ts";

const COMMAND_LINE = "the command line";

/** Asks the replicas and `keywake wait` whether a source's value has landed, and gives each reply to the model. */
export class Waits {
  /** How many 200s each has given. */
  checked = { "the leader": 0, "a standby": 0, [COMMAND_LINE]: 0 };

  #model;
  #dice;
  #replicas;
  #askers;
  #asking = new AbortController();
  #loops = [];

  /** `flags` are those that the command line needs to find the installation. Without them it is not asked. */
  constructor(model, dice, replicas, flags?) {
    [this.#model, this.#dice, this.#replicas] = [model, dice, replicas];
    this.#askers = replicas.map((replica) => (wait) => askReplica(replica, wait));
    if (flags) this.#askers.push((wait) => askCommandLine(flags, wait));
  }

  /** Keeps asking each of the three, until `stop`. */
  start() {
    const { signal } = this.#asking = new AbortController();
    const [dice, { sources }] = [this.#dice, this.#model];
    const loop = async (asker, among, rests) => {
      while (!signal.aborted) {
        const source = dice.pick(among);
        const [strict, triggers, ofOwner] = [true, true, source.owner].map((may) => Boolean(may && dice.below(2)));
        await this.#ask(asker, { source, strict, triggers, ofOwner, seconds: 20, signal });
        await pause(dice.pick(rests), undefined, { signal }).catch(() => {});
      }
    };
    // The first source is staged, so a wait for it is long, and must not keep the others from being asked for.
    const [slow, quick] = [sources.slice(0, 1), sources.slice(1)];
    this.#loops = this.#askers.flatMap((asker, at) =>
      at < this.#replicas.length
        ? [loop(asker, slow, [100, 1000, 3000]), loop(asker, quick, [100, 1000])]
        // Each start of the program costs most of a second of CPU.
        : [loop(asker, sources, [3000, 10_000])]
    );
  }

  async stop() {
    this.#asking.abort();
    await Promise.all(this.#loops);
  }

  /** Asks each of the three once, whatever they answer. */
  async askAll(source, { seconds }) {
    await Promise.all(this.#askers.map((asker) => this.#ask(asker, { source, triggers: true, seconds })));
  }

  /** Asks each replica once, whatever it answers. It triggers nothing, since a trigger reads its object afresh. */
  async askReplicas(source, { seconds }) {
    await Promise.all(this.#replicaAskers.map((asker) => this.#ask(asker, { source, seconds })));
  }

  /**
   * Demands a 200 from each of the three, or with `askers: "replicas"` from those. A wait that fails is repeated: a workload may be about to recover.
   * `onUnproven` gets each workload that a wait lists as unproven old history. A value that was rolled back is tried
   * again; the model has judged that rollback.
   */
  async demandLanded(source, { timeout, onUnproven, askers = "all" }) {
    const deadline = performance.now() + timeout;
    const firstStrict = this.#dice.below(2);
    await Promise.all((askers === "all" ? this.#askers : this.#replicaAskers).map(async (asker, at) => {
      for (;;) {
        const [strict, ofOwner] = [at % 2 === firstStrict, source.owner !== undefined];
        const wait = await this.#ask(asker, { source, strict, triggers: true, ofOwner, seconds: 30 });
        if (wait.status === 200) return;
        assert.ok(performance.now() < deadline, `${wait.asked} gives no 200: ${JSON.stringify(wait.reply)}`);
        // An advisory holds up even a plain wait, if that is for a RotatingSecret which may not revoke yet.
        const { outstanding = [], advisories = [] } = wait.reply;
        for (const item of [...outstanding, ...ofOwner ? advisories : []]) {
          if (item.advisory === "unproven") onUnproven?.(item);
        }
        await this.retryIfRejected(source);
        await pause(1000);
      }
    }));
  }

  /** Demands that each of the three says so. */
  async demandRolledBack(source, patience) {
    await Promise.all(this.#askers.map((asker) =>
      eventually(async () => {
        const { reply } = await this.#ask(asker, { source, triggers: true, seconds: 30 });
        assert.ok(reply.outstanding?.some(({ message }) => /^Its value was rolled back\./.test(message)), reply.error);
      }, patience)
    ));
  }

  async retryIfRejected(source) {
    if (source.staged !== "rollback") return;
    const { status } = await this.#replicas[0].request("POST", `/v1/rollout/${pathOf(source.ref)}/retry`);
    if (status !== 202) return;
    this.#model.tell("retry the rejected value");
    source.retries.push(performance.now());
  }

  get #replicaAskers() {
    return this.#askers.slice(0, this.#replicas.length);
  }

  async #ask(ask, question) {
    const askedAt = performance.now();
    const wait = { ...question, ...await ask(question), askedAt, answeredAt: performance.now() };
    this.#model.answered(wait);
    if (wait.status === 200) this.checked[wait.asked]++;
    return wait;
  }

  toString() {
    return Object.entries(this.checked).map(([asked, count]) => `${count} from ${asked}`).join(", ");
  }
}

/** The object that a wait is for, and the namespaces that it is limited to. */
function scopeOf({ source, ofOwner }) {
  const namespaces = source.except.length > 0 && ["*", ...source.except.map((name) => `!${name}`)].join();
  return { ref: ofOwner ? source.owner.ref : source.ref, namespaces };
}

async function askReplica(replica, question) {
  const { strict = false, triggers, ofOwner, seconds, signal } = question;
  const { ref, namespaces } = scopeOf(question);
  // A trigger of a RotatingSecret would ask for another rotation.
  const [method, route, limit] = triggers && !ofOwner ? ["POST", "trigger", "wait"] : ["GET", "wait", "timeout"];
  const query = new URLSearchParams({ [limit]: `${seconds}s`, strict, ...namespaces && { namespaces } });
  // A replica that is killed gives no answer, and one that is paused gives it late.
  const { status, text } = await replica.request(method, `/v1/${route}/${pathOf(ref)}?${query}`, {
    signal: AbortSignal.any([AbortSignal.timeout((seconds + 60) * 1000), ...signal ? [signal] : []]),
  }).catch(() => ({ status: "nothing", text: "{}" }));
  const leads =
    replica.logs.findLast(({ message }) => /^(Leading|Lost the Lease)/.test(message))?.message === "Leading";
  return { asked: leads ? "the leader" : "a standby", status, reply: JSON.parse(text) };
}

async function askCommandLine(flags, question) {
  const { strict = false, seconds, signal } = question;
  const { ref: { kind, metadata: { namespace, name } }, namespaces } = scopeOf(question);
  const given = {
    ...flags,
    namespace,
    strict,
    timeout: `${seconds}s`,
    output: "json",
    ...namespaces && { only: namespaces },
  };
  const args = ["wait", `${kind}/${name}`, ...Object.entries(given).map(([flag, value]) => `--${flag}=${value}`)];
  const { code, stdout, stderr } = await new Deno.Command(KEYWAKE, {
    args,
    stdin: "null",
    stdout: "piped",
    stderr: "piped",
    signal,
  }).spawn().output();
  const [printed, error] = [stdout, stderr].map((bytes) => new TextDecoder().decode(bytes));
  return {
    asked: COMMAND_LINE,
    status: code === 0 ? 200 : `exit code ${code}`,
    reply: printed ? JSON.parse(printed) : { error },
  };
}
