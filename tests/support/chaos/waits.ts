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
  #sources;
  #replicas;
  #askers;
  #asking = new AbortController();
  #loops = [];

  /** `flags` are those that the command line needs to find the cluster and the installation. */
  constructor(model, dice, sources, replicas, flags) {
    [this.#model, this.#dice, this.#sources, this.#replicas] = [model, dice, sources, replicas];
    this.#askers = [
      ...replicas.map((replica) => ({ rests: [100, 1000, 3000], ask: (wait) => askReplica(replica, wait) })),
      // Each start of the program costs most of a second of CPU.
      { rests: [3000, 10_000], ask: (wait) => askCommandLine(flags, wait) },
    ];
  }

  /** Keeps asking each of the three, until `stop`. */
  start() {
    const { signal } = this.#asking = new AbortController();
    const dice = this.#dice;
    this.#loops = this.#askers.map(async (asker) => {
      while (!signal.aborted) {
        // The first source is the staged one, where more can go wrong.
        const source = dice.pick([this.#sources[0], ...this.#sources]);
        await this.#ask(asker, { source, strict: dice.below(2) === 0, seconds: 20, signal });
        await pause(dice.pick(asker.rests), undefined, { signal }).catch(() => {});
      }
    });
  }

  async stop() {
    this.#asking.abort();
    await Promise.all(this.#loops);
  }

  /** Asks each of the three once, whatever they answer. */
  async askAll(source, { seconds }) {
    await Promise.all(this.#askers.map((asker) => this.#ask(asker, { source, strict: false, seconds })));
  }

  /**
   * Demands a 200 from each of the three. A wait that fails is repeated: a workload may be about to recover.
   * `onUnproven` gets each workload that a wait lists as unproven old history. A value that was rolled back is tried
   * again; the model has judged that rollback.
   */
  async demandLanded(source, { timeout }, onUnproven?) {
    const deadline = performance.now() + timeout;
    const firstStrict = this.#dice.below(2);
    await Promise.all(this.#askers.map(async (asker, at) => {
      for (;;) {
        const wait = await this.#ask(asker, { source, strict: at % 2 === firstStrict, seconds: 30 });
        if (wait.status === 200) return;
        assert.ok(performance.now() < deadline, `${wait.asked} gives no 200: ${JSON.stringify(wait.reply)}`);
        for (const item of wait.reply.outstanding ?? []) if (item.advisory === "unproven") onUnproven?.(item);
        await this.retryIfRejected(source);
        await pause(1000);
      }
    }));
  }

  /** Demands that each of the three says so. */
  async demandRolledBack(source, patience) {
    await Promise.all(this.#askers.map((asker) =>
      eventually(async () => {
        const { reply } = await this.#ask(asker, { source, strict: false, seconds: 30 });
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

  async #ask({ ask }, question) {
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

async function askReplica(replica, { source: { ref, namespaces }, strict, seconds, signal }) {
  const query = new URLSearchParams({ wait: `${seconds}s`, strict, ...namespaces && { namespaces } });
  // A replica that is killed gives no answer, and one that is paused gives it late.
  const { status, text } = await replica.request("POST", `/v1/trigger/${pathOf(ref)}?${query}`, {
    signal: AbortSignal.any([AbortSignal.timeout((seconds + 60) * 1000), ...signal ? [signal] : []]),
  }).catch(() => ({ status: "nothing", text: "{}" }));
  const leads =
    replica.logs.findLast(({ message }) => /^(Leading|Lost the Lease)/.test(message))?.message === "Leading";
  return { asked: leads ? "the leader" : "a standby", status, reply: JSON.parse(text) };
}

async function askCommandLine(flags, { source: { ref, namespaces }, strict, seconds, signal }) {
  const { kind, metadata: { namespace, name } } = ref;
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
