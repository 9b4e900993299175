import assert from "node:assert/strict";
import { transform } from "../../../../src/api/kind.ts";
import { CLAIM, SECRET, SERVICE_ACCOUNT } from "../../../../src/api/kinds/core.ts";
import { JOB } from "../../../../src/api/kinds/jobs.ts";
import { POD } from "../../../../src/api/kinds/pods.ts";
import { WORKLOAD_KINDS } from "../../../../src/api/kinds/workloads.ts";
import { CRDS } from "../../../../src/api/resources/all.ts";
import { decide } from "../../../../src/controllers/backup/decide.ts";
import { digestsOf, keptNameOf, passwordsOf } from "../../../../src/controllers/backup/passwords.ts";
import { redactedErrors } from "../../../../src/model/backup/report.ts";
import { merged } from "../../../../src/kube/merge_patch.ts";
import { backupSession, configuration, repository, restoreSession, said } from "../../../support/backups.ts";

const KINDS = Object.fromEntries(
  [SECRET, SERVICE_ACCOUNT, JOB, CLAIM, POD, ...WORKLOAD_KINDS, ...CRDS].map((each) => [each.kind, each]),
);
export const URL = "s3:https://store.example/bucket/a";
export const MINUTE = 60_000;

/** So that a decision which changes what it was given throws. */
function frozen(value) {
  if (typeof value !== "object" || value === null || Object.isFrozen(value)) return value;
  for (const each of Object.values(Object.freeze(value))) frozen(each);
  if (value instanceof Map) value.forEach(frozen);
  return value;
}

/** Objects in a map, a clock, and the pure decision between them. Names are in the namespace "a" unless "b/name". */
export class Model {
  now = Date.parse("2026-03-01T00:00:30Z");
  triggeredAt = 0;
  conditions = [];
  /** The kinds to which a policy lets keywake make no write. */
  refused = [];
  #objects = new Map();
  #version = 0;

  put(object) {
    const { kind, metadata: { namespace = "a", name } } = object;
    const made = { uid: `uid-${++this.#version}`, creationTimestamp: new Date(this.now).toISOString(), generation: 1 };
    const metadata = { ...made, ...object.metadata, namespace, resourceVersion: String(this.#version) };
    this.#objects.set(`${kind}/${namespace}/${name}`, JSON.parse(JSON.stringify({ ...object, metadata })));
    return this.get(kind, `${namespace}/${name}`);
  }

  get(kind, name) {
    return this.#objects.get(`${kind}/${name.includes("/") ? name : `a/${name}`}`);
  }

  all(kind) {
    return [...this.#objects.values()].filter((object) => object.kind === kind);
  }

  patch(kind, name, patch) {
    return this.put(merged(this.get(kind, name), patch));
  }

  /** Its dependents go too, except for the pods that are still running. */
  delete({ kind, metadata: { namespace, name, uid } }) {
    this.#objects.delete(`${kind}/${namespace}/${name}`);
    for (const each of [...this.#objects.values()]) {
      if (each.metadata.ownerReferences?.[0].uid === uid && each.status?.phase !== "Running") this.delete(each);
    }
  }

  /** Decides once, and makes at most this many of the writes, as a keywake that is then killed would. */
  step(most = Infinity) {
    const typed = (kind, namespace?) =>
      this.all(kind).filter(({ metadata }) => !namespace || metadata.namespace === namespace)
        .map((raw) => transform(KINDS[kind], raw));
    const data = (object) =>
      object ? this.get("Secret", `${object.metadata.namespace}/${object.metadata.name}`).data : {};
    const observe = (namespace, name, repository?) => {
      const digested = (name) => {
        const object = typed("Secret", namespace).find(({ metadata }) => metadata.name === name);
        return { name, object, digests: digestsOf(data(object)) };
      };
      const spec = repository?.spec;
      const passwords = spec && passwordsOf(digested(spec.secretRef.name), digested(keptNameOf(repository, spec)));
      return {
        namespace,
        name,
        repository,
        passwords,
        errors: redactedErrors(typed("Pod", namespace), [data(passwords?.secret)]),
        triggeredAt: this.triggeredAt,
        configurations: typed("BackupConfiguration", namespace),
        sessions: typed("BackupSession", namespace),
        restores: typed("RestoreSession", namespace),
        pvcs: typed(CLAIM.kind, namespace),
        pods: typed("Pod", namespace),
        jobs: typed("Job", namespace),
        secrets: new Map(typed("Secret", namespace).map((each) => [each.metadata.name, each])),
        accounts: typed("ServiceAccount", namespace),
        workloads: new Map(
          WORKLOAD_KINDS.flatMap(({ kind }) =>
            typed(kind, namespace).map((each) => [`${kind}/${each.metadata.name}`, each])
          ),
        ),
      };
    };
    const existing = typed("Repository").map((each) => observe(each.metadata.namespace, each.metadata.name, each));
    const pods = typed("Pod").filter(({ metadata }) => "keywake.dev/restic-job" in metadata.labels);
    const repositories = [...existing, observe("a", ""), observe("a", "missing")];
    const observed = frozen({ synced: true, repositories, jobs: typed("Job"), pods, image: "restic" });
    const { changes, conditions } = decide(observed, this.now);
    const valuesFor = ({ namespace, name }) => {
      const { passwords } = existing.find((each) => each.namespace === namespace && each.name === name);
      return { secret: data(passwords.secret), kept: data(passwords.kept) };
    };
    const writes = changes.flatMap(({ writes, writesFrom, warn }) => writesFrom?.(valuesFor(warn)) ?? writes)
      .filter(({ kind }) => !this.refused.includes(kind.kind));
    for (const write of writes.slice(0, most)) this.#write(write);
    this.conditions = conditions;
    return writes.length;
  }

  #write({ verb, kind: { kind }, namespace, name, body, preconditions, patch }) {
    if (verb === "create") {
      assert.equal(this.get(kind, `${namespace}/${name}`), undefined, `${kind} ${name} is created twice`);
      return this.put({ kind, ...body, metadata: { ...body.metadata, namespace, name } });
    }
    const target = `${preconditions.namespace}/${preconditions.name}`;
    assert.equal(
      this.get(kind, target).metadata.resourceVersion,
      preconditions.resourceVersion,
      `${target} is written twice`,
    );
    return verb === "patch" ? this.patch(kind, target, patch) : this.delete(this.get(kind, target));
  }

  settle(milliseconds = 0) {
    this.now += milliseconds;
    for (let rounds = 0; this.step() > 0; rounds++) assert.ok(rounds < 20, "It does not go quiet");
    return this;
  }

  /** The Jobs that have not ended, with what the script is given. */
  get jobs() {
    return this.all("Job").filter(({ status }) => !status).map((job) => {
      const pod = job.spec.template.spec;
      const [task, , options, , password, distrusted, ...args] = (pod.initContainers ?? pod.containers)[0].command
        .slice(4);
      return { ...job, name: job.metadata.name, pod, task, options, password, distrusted, args };
    });
  }

  get tasks() {
    return this.jobs.map(({ task }) => task);
  }

  job(task) {
    const job = this.jobs.find((each) => each.task === task);
    assert.ok(job, `No Job runs ${task}, only: ${this.tasks}`);
    return job;
  }

  pod({ metadata: { namespace, name, uid }, spec: { template } }, status) {
    const labels = { ...template.metadata.labels, "batch.kubernetes.io/controller-uid": uid };
    const metadata = { namespace, name: `${name}-pod`, labels, ownerReferences: [{ kind: "Job", name, uid }] };
    return this.put({ kind: "Pod", metadata, spec: template.spec, status });
  }

  /** Ends a Job with a report. One with `reason: undefined` was killed. */
  finish(job, fields = {}, { command, ...terminated } = {}) {
    const report = {
      id: "r1",
      snapshot: "5a5a5a5a5a",
      last: "",
      reason: "Done",
      ...job.task === "find" && FOUND,
      ...fields,
    };
    const message = Object.entries(report)
      .flatMap(([name, values]) => [values ?? []].flat().map((value) => `${name}=${value}`)).join("\n");
    const done = report.reason === "Done";
    const state = { terminated: { exitCode: done ? 0 : report.reason ? 1 : 137, message, ...terminated } };
    const containerStatuses = [{ name: "restic", state }, ...command ? [{ name: "command", state: command }] : []];
    const phase = command?.running ? "Running" : done && !command?.terminated.exitCode ? "Succeeded" : "Failed";
    this.pod(job, { phase, containerStatuses });
    if (phase === "Running") return this;
    const conditions = [{
      type: phase === "Succeeded" ? "Complete" : "Failed",
      status: "True",
      reason: "BackoffLimitExceeded",
    }];
    if (this.get("Job", `${job.metadata.namespace}/${job.name}`)) {
      this.patch("Job", `${job.metadata.namespace}/${job.name}`, { status: { conditions } });
    }
    return this;
  }

  end(task, fields?, terminated?) {
    return this.finish(this.job(task), fields, terminated).settle(1000);
  }

  /** Lets every Job succeed, until none is left. */
  drain() {
    for (this.settle(); this.jobs.length > 0;) this.end(this.tasks[0]);
    return this;
  }

  annotate(kind, name, annotations) {
    this.patch(kind, name, { metadata: { annotations } });
    return this.settle();
  }

  password(text, namespace = "a", more = {}) {
    const data = Object.fromEntries(Object.entries({ RESTIC_PASSWORD: text, ...more }).map(([k, v]) => [k, btoa(v)]));
    this.put({ kind: "Secret", metadata: { namespace, name: "restic" }, data });
    return this;
  }

  /** The password that a Job reads from this file. */
  read({ metadata: { namespace }, pod }, file) {
    const kept = this.get("Secret", `${namespace}/${pod.volumes[1].secret.secretName}`);
    return atob(kept.data[file.split("/").at(-1)]);
  }

  claim(name, spec = {}) {
    const metadata = { name };
    return this.put({ kind: CLAIM.kind, metadata, spec: { accessModes: ["ReadWriteOnce"], ...spec }, status: BOUND });
  }

  user(claimName, { metadata = {}, ...spec } = {}) {
    const volumes = [{ persistentVolumeClaim: { claimName } }];
    const pod = { metadata: { name: "app", ...metadata }, spec: { nodeName: "n1", volumes, ...spec } };
    return this.put({ kind: "Pod", ...pod, status: { phase: "Running" } });
  }

  backUp(name = "run", of = "db") {
    this.put(backupSession("a", name, of));
    return this.settle();
  }

  /** Creates a RestoreSession, and ends the Job that finds its snapshot, if that starts, with this report. */
  restore(spec = {}, name = "back", found = {}) {
    this.put(restoreSession("a", name, { target: { name: "data" }, ...spec }));
    return this.settle().tasks.includes("find") ? this.end("find", found) : this;
  }

  /** "Phase Reason: message". */
  state(kind, name) {
    return `${this.get(kind, name).status.phase} ${said(this.get(kind, name))}`;
  }

  get repository() {
    return this.get("Repository", "main").status;
  }
}

const FOUND = { series: "2026-02-28T00:00:00.000000000Z 5a5a5a5a5a good earlier - 0 0 - - -" };
const BOUND = { phase: "Bound" };

/** An open Repository "main", a claim "data" and a BackupConfiguration "db" for it. */
export function ready(spec = {}, repositorySpec = {}) {
  const model = new Model().password("one");
  model.claim("data");
  model.put(repository("a", { url: URL, checkInterval: "0s", ...repositorySpec }));
  model.put(configuration("a", { target: { kind: "pvc", name: "data" }, ...spec }));
  return model.drain();
}
