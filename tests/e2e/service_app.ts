import assert from "node:assert/strict";
import { PATIENCE } from "../support/installed.ts";
import { eventually, native } from "../support/mod.ts";
import { BASELINE } from "../support/workloads.ts";

export const RESTARTED_AT = "keywake.dev/restarted-at";
const GATE = "keywake.test/admitted";
const SCRIPT = `
echo "{ \\"password\\": \\"$PASSWORD\\" }"
trap '[ "$PASSWORD" = "$LINGERS_ON" ] || exit 0' TERM
trap 'exit 0' USR2
trap 'exit 1' USR1
[ ! -e /state/broken ] || exit 1
case $PASSWORD in wrong*) exit 1 ;; unready*) ;; *) httpd -p 8080 ;; esac
while :; do sleep 3600 & wait; done`;

const isReady = ({ status }) => status.conditions?.some(({ type, status }) => type === "Ready" && status === "True");
const hasEnded = ({ status }) => status.phase === "Succeeded" || status.phase === "Failed";

/**
 * A workload whose container logs the password that it started with, from the Secret `db`. It crashes on one that
 * starts with "wrong", and runs but fails its readiness probe on one that starts with "unready".
 *
 * The pods of a `gated` one turn ready only when admitted. Those that hold the password `lingersOn` ignore SIGTERM, and
 * so stay for their grace period of two minutes, or until `letGo()`.
 */
export class ServiceApp {
  #node;

  constructor(
    node,
    namespace,
    name,
    { kind = "Deployment", order, gated, lingersOn, nodeSelector, image = node.busybox } = {},
  ) {
    this.#node = node;
    this.kind = kind;
    this.metadata = { namespace, name };
    const labels = { app: name };
    const container = {
      name: "main",
      image,
      command: ["sh", "-c", SCRIPT],
      env: [{ name: "LINGERS_ON", value: lingersOn }],
      envFrom: [{ secretRef: { name: "db" } }],
      volumeMounts: [{ name: "state", mountPath: "/state" }],
      readinessProbe: { tcpSocket: { port: 8080 }, periodSeconds: 1, timeoutSeconds: 10 },
    };
    const spec = {
      containers: [container],
      volumes: [{ name: "state", emptyDir: {} }],
      nodeSelector,
      automountServiceAccountToken: false,
      terminationGracePeriodSeconds: 120,
      readinessGates: gated ? [{ conditionType: GATE }] : [],
    };
    this.manifest = {
      apiVersion: "apps/v1",
      kind,
      metadata: { namespace, name, annotations: native({ "restart": "true", "rollout-order": order?.toString() }) },
      spec: { selector: { matchLabels: labels }, template: { metadata: { labels }, spec } },
    };
  }

  /** Returns once it runs on this password, and keywake has taken note of it. */
  async create(password) {
    const { admin } = this.#node;
    await admin.create(this.manifest);
    await this.runsOn(password);
    await eventually(async () => BASELINE in (await admin.get(this)).metadata.annotations, PATIENCE);
  }

  /** How often keywake has restarted this Deployment. Each stamp stays in a ReplicaSet, even if it is taken back. */
  async restarts() {
    const { admin } = this.#node;
    const { namespace, name } = this.metadata;
    const holders = [
      await admin.get(this),
      ...await admin.list("ReplicaSet", { namespace, labelSelector: `app=${name}` }),
    ];
    return new Set(holders.flatMap(({ spec }) => spec.template.metadata.annotations?.[RESTARTED_AT] ?? [])).size;
  }

  /** Its pods that have not ended, terminating ones too. */
  async pods() {
    const { namespace, name } = this.metadata;
    const pods = await this.#node.admin.list("Pod", { namespace, labelSelector: `app=${name}` });
    return pods.filter((pod) => !hasEnded(pod));
  }

  /** The password that each of its pods holds. A terminating pod whose container is gone has no log, and holds none. */
  async passwords() {
    const unlessGone = (pod) => (error) => pod.metadata.deletionTimestamp ? [] : Promise.reject(error);
    return (await Promise.all((await this.pods()).map((pod) => this.#passwordOf(pod).catch(unlessGone(pod))))).flat();
  }

  /** Waits for a pod that is not terminating and holds this password. */
  podOn(password) {
    return eventually(async () => {
      for (const pod of await this.pods()) {
        if (!pod.metadata.deletionTimestamp && await this.#passwordOf(pod) === password) return pod;
      }
      assert.fail(`No pod of ${this.metadata.name} holds "${password}"`);
    }, PATIENCE);
  }

  /** Admits its pods, until the only one that is not terminating is ready and holds this password. Returns that pod. */
  runsOn(password) {
    return eventually(async () => {
      const pods = (await this.pods()).filter(({ metadata }) => !metadata.deletionTimestamp);
      for (const pod of pods) await this.#admit(pod);
      assert.deepEqual(pods.map(isReady), [true], JSON.stringify(pods.map(({ status }) => status)));
      assert.equal(await this.#passwordOf(pods[0]), password);
      return pods[0];
    }, PATIENCE);
  }

  /** Makes a pod's container exit once. Returns the pod when the kubelet has started it again, and it is ready. */
  async crashOnce(pod) {
    await this.#signal(pod, "USR1");
    return await eventually(async () => {
      const now = await this.#node.admin.get(pod);
      const [{ restartCount, ready }] = now.status.containerStatuses;
      return restartCount > pod.status.containerStatuses[0].restartCount && ready && now;
    }, PATIENCE);
  }

  /** Makes a pod's container exit now and at every later start, as it would once the database refuses it. */
  async breakDown(pod) {
    await this.#signal(pod, "USR1", "touch /state/broken");
    await eventually(async () => {
      const [{ restartCount, state }] = (await this.#node.admin.get(pod)).status.containerStatuses;
      return restartCount > 0 && state.running === undefined;
    }, PATIENCE);
  }

  letGo(pod) {
    return this.#signal(pod, "USR2");
  }

  /** The signal comes after the exec has ended, which would otherwise die with the container. */
  async #signal({ metadata: { namespace, name } }, signal, before = ":") {
    const script = `${before}; (sleep 1; kill -${signal} 1) >/dev/null 2>&1 &`;
    await this.#node.kubectl("-n", namespace, "exec", name, "--", "sh", "-c", script);
  }

  async #passwordOf(pod) {
    const { admin } = this.#node;
    return (await admin.request("GET", `${await admin.path(pod)}/log?tailLines=1`)).password;
  }

  async #admit(pod) {
    if (!pod.spec.readinessGates?.length || pod.status.conditions?.some(({ type }) => type === GATE)) return;
    const { admin } = this.#node;
    const body = { status: { conditions: [{ type: GATE, status: "True" }] } };
    await admin.request("PATCH", `${await admin.path(pod)}/status`, body, "application/strategic-merge-patch+json");
  }
}
