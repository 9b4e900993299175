/** The version of Kubernetes that scripts/cluster starts, as "1.34". */
export const KUBERNETES = /1\.\d+/.exec(Deno.env.get("TEST_KUBERNETES") ?? "")?.[0] ?? "1.34";

/** Where to look a kind up, for tests that name it without its `apiVersion`. */
const API_VERSIONS = {
  "apps/v1": ["DaemonSet", "Deployment", "ReplicaSet", "StatefulSet"],
  "keywake.dev/v1alpha1": [
    "BucketNotification",
    "BucketTopic",
    "ObjectStore",
    "Registry",
    "RotatingSecret",
    "SecretTemplate",
    "Repository",
    "BackupConfiguration",
    "BackupSession",
    "RestoreSession",
  ],
  "batch/v1": ["CronJob", "Job"],
  "coordination.k8s.io/v1": ["Lease"],
  "rbac.authorization.k8s.io/v1": ["ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding"],
  "apiextensions.k8s.io/v1": ["CustomResourceDefinition"],
  "admissionregistration.k8s.io/v1": ["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"],
};

export function apiVersionOf(kind) {
  if (kind.startsWith("ValidatingAdmissionPolicy")) {
    return `admissionregistration.k8s.io/${KUBERNETES === "1.29" ? "v1beta1" : "v1"}`;
  }
  return Object.entries(API_VERSIONS).find(([, kinds]) => kinds.includes(kind))?.[0] ?? "v1";
}
