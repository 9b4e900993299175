import assert from "node:assert/strict";
import { isDeepStrictEqual } from "node:util";
import { eventually } from "./eventually.ts";

export const FOLLOW_ALL = { "keywake.dev/restart": "true" };
export const BASELINE = "keywake.dev/baseline";

const field = ({ kind }, suffix = "") => (kind === "Secret" ? "secret" : "configMap") + suffix;
const itemsOf = (keys) => keys?.map((key) => ({ key, path: key }));

function addVolume(pod, container, volume, mounted = true) {
  const name = `volume-${(pod.volumes ??= []).length}`;
  pod.volumes.push({ name, ...volume });
  if (mounted) (container.volumeMounts ??= []).push({ name, mountPath: `/${name}` });
}

/** The ways in which a pod can use a Secret or ConfigMap. Each edits a pod spec and one of its containers. */
export const reads = {
  key: (source, key, { optional } = {}) => (_pod, container) => {
    const valueFrom = { [field(source, "KeyRef")]: { name: source.metadata.name, key, optional } };
    (container.env ??= []).push({ name: `VALUE_${container.env.length}`, valueFrom });
  },
  all: (source, { optional } = {}) => (_pod, container) => {
    (container.envFrom ??= []).push({ [field(source, "Ref")]: { name: source.metadata.name, optional } });
  },
  volume: (source, { keys, optional, mounted } = {}) => (pod, container) => {
    const name = { [source.kind === "Secret" ? "secretName" : "name"]: source.metadata.name };
    addVolume(pod, container, { [field(source)]: { ...name, items: itemsOf(keys), optional } }, mounted);
  },
  projected: (source, { keys } = {}) => (pod, container) => {
    const sources = [{ [field(source)]: { name: source.metadata.name, items: itemsOf(keys) } }];
    addVolume(pod, container, { projected: { sources } });
  },
  csi: (name, { mounted } = {}) => (pod, container) => {
    const csi = { driver: "secrets-store.csi.k8s.io", readOnly: true, volumeAttributes: { secretProviderClass: name } };
    addVolume(pod, container, { csi }, mounted);
  },
  claim: (claimName) => (pod, container) => addVolume(pod, container, { persistentVolumeClaim: { claimName } }),
  inInit: (use) => (pod) => use(pod, (pod.initContainers ??= [{ name: "init", image: "init:1" }])[0]),
};

function templateOf(name, uses, annotations, spec = {}) {
  const pod = { ...spec, containers: [{ name: "app", image: "app:1" }] };
  for (const use of [uses].flat()) use(pod, pod.containers[0]);
  return { metadata: { labels: { app: name }, annotations }, spec: pod };
}

const builder = (kind, apiVersion, specOf) =>
(
  namespace,
  name,
  uses = [],
  annotations = FOLLOW_ALL,
  { onTemplate, ...spec } = {},
) => ({
  apiVersion,
  kind,
  metadata: { namespace, name, annotations },
  spec: { ...specOf(name, (podSpec) => templateOf(name, uses, onTemplate, podSpec)), ...spec },
});

const selecting = (name, template) => ({ selector: { matchLabels: { app: name } }, template: template() });
const runningOnce = (_name, template) => ({ template: template({ restartPolicy: "Never" }) });

/** `deployment("a", "web", [reads.key(db, "password")], annotations, { replicas, onTemplate: annotations })` */
export const deployment = builder("Deployment", "apps/v1", selecting);
export const statefulSet = builder("StatefulSet", "apps/v1", selecting);
export const daemonSet = builder("DaemonSet", "apps/v1", selecting);
export const rollout = builder("Rollout", "argoproj.io/v1alpha1", selecting);
export const deploymentConfig = builder("DeploymentConfig", "apps.openshift.io/v1", (name, template) => ({
  replicas: 1,
  selector: { app: name },
  template: template(),
  triggers: [{ type: "ConfigChange" }],
}));
export const job = builder("Job", "batch/v1", runningOnce);
export const cronJob = builder("CronJob", "batch/v1", (name, template) => ({
  schedule: "0 0 1 1 *",
  jobTemplate: { spec: runningOnce(name, template) },
}));

/** The versions of a workload, since it was created, that changed its pod template: whoever made them, pods roll. */
export async function rolloutsOf(admin, workload) {
  const versions = await admin.history(workload);
  return versions.filter(({ spec }, at) => at > 0 && !isDeepStrictEqual(spec.template, versions[at - 1].spec.template));
}

/** The workloads of one test, as `admin` created them, and how often they have rolled. */
export class Fleet {
  constructor(admin, operator, workloads) {
    Object.assign(this, { admin, operator, workloads });
  }

  /** Creates the workloads, and returns once the operator has taken note of them. */
  static async create(admin, operator, workloads) {
    const fleet = new Fleet(admin, operator, await admin.createAll(workloads));
    await operator.settled();
    return fleet;
  }

  named(name) {
    return this.workloads.find(({ metadata }) => metadata.name === name);
  }

  /** The workloads' names, one for each rollout, in the order in which those happened. */
  async order() {
    const rollouts = await Promise.all(this.workloads.map((workload) => rolloutsOf(this.admin, workload)));
    return rollouts.flat().map(({ metadata }) => metadata)
      .sort((a, b) => a.resourceVersion - b.resourceVersion).map(({ name }) => name);
  }

  /** Waits for these counts by name, all others being zero, and checks that the operator leaves it at that. */
  async expectRollouts(wanted) {
    const check = async () => {
      const groups = Object.entries(Object.groupBy(await this.order(), (name) => name));
      assert.deepEqual(Object.fromEntries(groups.map(([name, { length }]) => [name, length])), wanted);
    };
    await eventually(check);
    await this.operator.settled();
    await check();
  }

  /** `{ web: 1, api: 1 }` for `each(1)`. */
  each(count) {
    return Object.fromEntries(this.workloads.map(({ metadata }) => [metadata.name, count]));
  }

  /** Waits until every replica of these workloads, or of all, is up to date and available. */
  async rolledOut(...names) {
    for (const workload of names.length > 0 ? names.map((name) => this.named(name)) : this.workloads) {
      await eventually(async () => {
        const { metadata, spec, status } = await this.admin.get(workload);
        assert.equal(status.observedGeneration, metadata.generation);
        const counts = [status.replicas, status.updatedReplicas, status.availableReplicas].map((count) => count ?? 0);
        assert.deepEqual(counts, Array(3).fill(spec.replicas), `${metadata.name} has not rolled out`);
      });
    }
  }
}
