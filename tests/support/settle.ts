import assert from "node:assert/strict";
import { eventually } from "./eventually.ts";
import { ref } from "./objects.ts";

const NAME = "settle-marker";

/** An inert object of each watched kind. Without an entry here, `settle` cannot vouch for a kind. */
const MARKERS = {
  namespaces: () => ref("Namespace", "default"),
  secrets: (namespace) => ref("Secret", namespace, NAME),
  configmaps: (namespace) => ref("ConfigMap", namespace, NAME),
  serviceaccounts: (namespace) => ref("ServiceAccount", namespace, NAME),
  roles: (namespace) => ref("Role", namespace, NAME),
  rolebindings: (namespace) => ({
    ...ref("RoleBinding", namespace, NAME),
    roleRef: { apiGroup: "rbac.authorization.k8s.io", kind: "ClusterRole", name: "view" },
  }),
};

/** Kinds that have no inert object. The newest one stands in for a marker, which vouches for all but deletions. */
const UNMARKED = {
  deployments: "Deployment",
  statefulsets: "StatefulSet",
  daemonsets: "DaemonSet",
  cronjobs: "CronJob",
  jobs: "Job",
  pods: "Pod",
  persistentvolumeclaims: "PersistentVolumeClaim",
  services: "Service",
  repositories: "Repository",
  backupconfigurations: "BackupConfiguration",
  backupsessions: "BackupSession",
  restoresessions: "RestoreSession",
  certificates: { kind: "Certificate", apiVersion: "cert-manager.io/v1" },
  registries: "Registry",
  secrettemplates: "SecretTemplate",
  rotatingsecrets: "RotatingSecret",
  validatingwebhookconfigurations: "ValidatingWebhookConfiguration",
  mutatingwebhookconfigurations: "MutatingWebhookConfiguration",
};

/**
 * Returns once the operator has dealt with everything written so far, its own writes included. Timers that are still
 * running, such as a backoff or the delete grace, are not waited for.
 *
 * A watch delivers in order, so an operator that has seen a marker has seen all that came before it. Rounds of markers
 * are repeated until one passes in which the operator asked the API server for nothing.
 */
export async function settle(admin, operator, namespaces) {
  let metrics = await operator.metrics();
  await eventually(async () => {
    const before = requests(metrics);
    const isWatched = (resource) => metrics.select("watch_version", { resource }).length > 0;
    const watched = Object.keys({ ...MARKERS, ...UNMARKED }).filter(isWatched);
    const versions = await Promise.all(
      watched.map((resource) =>
        resource in MARKERS
          ? touchMarkers(admin, resource, namespaces)
          : newestVersion(admin, UNMARKED[resource], operator.flags.namespaces?.split(","))
      ),
    );
    await eventually(async () => {
      metrics = await operator.metrics();
      watched.forEach((resource, at) =>
        assert.ok(
          !isWatched(resource) || metrics.sum("watch_version", { resource }) >= versions[at],
          `The watch of ${resource} is behind`,
        )
      );
      assert.deepEqual(
        Object.keys(UNMARKED).filter((each) => isListing(metrics, each)),
        [],
        "A cache is still filling",
      );
      assert.equal(metrics.sum("queue_depth"), 0, "The operator has work queued");
      assert.equal(metrics.sum("events_unsent"), 0, "The operator has Events to write");
    });
    assert.equal(requests(metrics), before, "The operator does not go quiet");
  });
}

/** A cache that has just been started, as that of Pods is for the first workload, and whose list has not failed. */
function isListing(metrics, resource) {
  const [started, synced] = ["watch_age_seconds", "watch_version"].map((name) => metrics.select(name, { resource }));
  return started.length > synced.length && metrics.sum("api_requests_total", { resource, code: /^(?!200$)/ }) === 0;
}

function requests(metrics) {
  return metrics.sum("api_requests_total", { verb: /^(?!watch$)/i, resource: /^(?!leases)/ });
}

/** Returns the lowest of the markers' new versions. */
async function touchMarkers(admin, resource, namespaces) {
  const touched = await Promise.all(namespaces.map((namespace) => {
    const marker = MARKERS[resource](namespace);
    marker.metadata.annotations = { [NAME]: crypto.randomUUID() };
    return admin.apply(marker, { fieldManager: NAME });
  }));
  return Math.min(...touched.map(({ metadata }) => Number(metadata.resourceVersion)));
}

/** With several watches of a kind, only the lowest version is published, so only that can be waited for. */
async function newestVersion(admin, kind, namespaces = [undefined]) {
  const lists = await Promise.all(namespaces.map((namespace) => admin.list(kind, { namespace })));
  return Math.min(...lists.map((list) => Math.max(0, ...list.map(({ metadata }) => Number(metadata.resourceVersion)))));
}
