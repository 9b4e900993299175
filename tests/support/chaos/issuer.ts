import { Buffer } from "node:buffer";
import { secret } from "../objects.ts";
import { placeOf } from "./workload.ts";

/** The service for which a RotatingSecret makes keys. It runs the hooks' Jobs, and so knows which keys are valid. */
export class Issuer {
  name = "the issuer";
  valid = [];

  #admin;
  #model;
  #source;
  /** `{ number, at }`: the rotations that users have asked for, and when the API server had that request. */
  #requests = [];
  #hasWork = false;
  /** The UIDs of the Jobs that have done their work. */
  #done = new Set();

  /** `ref` is the RotatingSecret, and `source` its Secret. */
  constructor(admin, model, ref, source) {
    [this.#admin, this.#model, this.ref, this.#source] = [admin, model, ref, source];
  }

  /** Calls `write` with the number of the first rotation that has not published its key. */
  async request(write) {
    const number = Math.max(2, this.#source.values.length + 1);
    await write(number);
    this.#requests.push({ number, at: performance.now() });
  }

  /** Says why the rotations that were asked for by that time are not over, or nothing if they are. */
  whyUnfinished(askedAt) {
    const { values } = this.#source;
    const number = this.#requests.findLast(({ at }) => at < askedAt)?.number ?? 1;
    if (values.length < number) return `rotation ${number} had published nothing`;
    const stale = values.slice(0, number - 1).findIndex(({ value }) => this.valid.includes(value));
    return stale < 0 ? undefined : `the key of rotation ${stale + 1} was still valid`;
  }

  /** Sends one of keywake's writes on. A write of the Secret publishes a key. */
  async witness({ resource, object, body }, forward) {
    if (resource === "jobs") return await forward().finally(() => this.#hasWork = true);
    const source = this.#source;
    if (resource !== "secrets" || placeOf(object) !== placeOf(source.ref) || !body.data?.key) return await forward();
    const key = Buffer.from(body.data.key, "base64").toString();
    if (!source.values.some(({ value }) => value === key)) source.offer(key);
    const isValid = this.valid.includes(key);
    const response = await forward();
    if (!response.ok) return response;
    if (!isValid) this.#model.violated(`${key} was published while it was not valid`);
    source.confirm(key);
    return response;
  }

  /** Runs the Jobs that are new. After a request that failed, the next call carries on. */
  async step() {
    if (!this.#hasWork) return;
    this.#hasWork = false;
    try {
      const jobs = await this.#admin.list("Job", { namespace: this.ref.metadata.namespace });
      for (const job of jobs.filter(({ status }) => !status.succeeded)) await this.#run(job);
    } catch (error) {
      this.#hasWork = true;
      throw error;
    }
  }

  async #run(job) {
    if (!this.#done.has(job.metadata.uid)) {
      const { KEYWAKE_HOOK: hook, NEXT_KEY: next, PREVIOUS_KEY: previous } = await this.#environmentOf(job);
      this.#model.tell(`the hook ${hook} runs for ${next ?? previous}`);
      if (hook === "create") this.#create(next);
      else this.#revoke(previous);
      this.#done.add(job.metadata.uid);
    }
    const now = new Date().toISOString();
    const conditions = ["SuccessCriteriaMet", "Complete"].map((type) => ({ type, status: "True" }));
    const status = { startTime: now, completionTime: now, succeeded: 1, conditions };
    await this.#admin.patch(job, { status }, { subresource: "status", fieldManager: "kube-controller-manager" });
  }

  /** Throws, as a pod would not start, while the Secret that it refers to is missing. */
  async #environmentOf({ metadata: { namespace }, spec }) {
    const entries = spec.template.spec.containers[0].env.map(async ({ name, value, valueFrom }) => {
      const from = valueFrom?.secretKeyRef;
      return [name, from ? (await this.#admin.data(secret(namespace, from.name)))[from.key] : value];
    });
    return Object.fromEntries(await Promise.all(entries));
  }

  #create(key) {
    if (this.#model.generated.includes(key)) this.#model.violated(`a second Job created ${key}`);
    else this.#model.generated.push(key);
    this.valid.push(key);
  }

  #revoke(key) {
    const [source, now] = [this.#source, performance.now()];
    const holders = [
      ...source.value === key ? [placeOf(source.ref)] : [],
      ...source.copies.holding(key),
      ...this.#model.consumersOf(source).flatMap(({ containers }) => containers)
        .filter(({ value, until }) => value === key && until > now).map(({ pod }) => `pod ${pod}`),
    ];
    if (holders.length > 0) this.#model.violated(`${key} was revoked while ${holders} held it`);
    this.valid = this.valid.filter((each) => each !== key);
  }
}
