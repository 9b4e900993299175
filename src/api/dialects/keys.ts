/** The annotation prefixes of the tools that keywake replaces. */
export const REFLECTOR = "reflector.v1.k8s.emberstack.com/";
export const REPLICATOR = "replicator.v1.mittwald.de/";
export const RELOADER = "reloader.stakater.com/";
export const KUBED = "kubed.appscode.com/";
