/** The annotation prefixes of the tools that keywake replaces. */
export const REFLECTOR = "reflector.v1.k8s.emberstack.com/";
export const REPLICATOR = "replicator.v1.mittwald.de/";
export const RELOADER = "reloader.stakater.com/";
export const KUBED = "kubed.appscode.com/";

export const REFLECTOR_NAMES = [
  ...["reflection-allowed", "reflection-allowed-namespaces", "reflection-allowed-namespaces-selector"],
  ...["reflection-auto-enabled", "reflection-auto-namespaces", "reflection-auto-namespaces-selector"],
  ...["reflects", "auto-reflects", "reflected-version", "reflected-at"],
];

export const REPLICATOR_NAMES = [
  ...["replicate-to", "replicate-to-matching", "replicate-from", "strip-labels", "keep-owner-references"],
  ...["replication-allowed", "replication-allowed-namespaces"],
  ...["replicated-from-version", "replicated-keys", "replicated-at"],
];

export const KUBED_NAMES = ["sync", "sync-contexts", "origin"];
