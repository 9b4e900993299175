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
  "admissionregistration.k8s.io/v1": [
    "MutatingWebhookConfiguration",
    "ValidatingAdmissionPolicy",
    "ValidatingAdmissionPolicyBinding",
    "ValidatingWebhookConfiguration",
  ],
};

export function apiVersionOf(kind) {
  return Object.entries(API_VERSIONS).find(([, kinds]) => kinds.includes(kind))?.[0] ?? "v1";
}
