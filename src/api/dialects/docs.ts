// The descriptions of other tools' annotations, from which scripts/generate writes docs/annotations.md.
import type { Renaming } from "./reloader_options.ts";

/** Each text is Markdown. A key without `value` is one that a tool writes, and no user does. */
export interface ForeignKeyDoc {
  on: string;
  value?: string;
  meaning: string;
}

type Docs<Name extends string = string> = Record<Name, ForeignKeyDoc>;

export const REFLECTOR_DOCS: Docs = {
  "reflection-allowed": { on: "Source", value: "`true`", meaning: "Permits pulls and pushed copies." },
  "reflection-allowed-namespaces": {
    on: "Source",
    value: "Patterns",
    meaning: "The namespaces that may hold a copy. Without it and the selector, all may.",
  },
  "reflection-allowed-namespaces-selector": { on: "Source", value: "Selector", meaning: "These namespaces may too." },
  "reflection-auto-enabled": { on: "Source", value: "`true`", meaning: "Pushes copies." },
  "reflection-auto-namespaces": {
    on: "Source",
    value: "Patterns",
    meaning: "Which allowed namespaces get a copy. Without it and the selector, all do.",
  },
  "reflection-auto-namespaces-selector": { on: "Source", value: "Selector", meaning: "These get one too." },
  "reflects": { on: "Pull target or copy", value: "`namespace/name`", meaning: "Replaces its data with the source's." },
  "auto-reflects": { on: "Copy", meaning: "Marks a pushed copy. keywake writes it too." },
  "reflected-version": { on: "Pull target or copy", meaning: "The source's version when Reflector last wrote." },
  "reflected-at": { on: "Pull target or copy", meaning: "When Reflector last wrote." },
};

/** Under Reflector's prefix. */
export const REFLECTOR_CERTIFICATE_DOCS: Docs = {
  "secret-reflection-allowed": { on: "Certificate", value: "`true`", meaning: "As without `secret-`, for its Secret." },
  "secret-reflection-allowed-namespaces": { on: "Certificate", value: "Patterns", meaning: "Likewise." },
  "secret-reflection-auto-enabled": { on: "Certificate", value: "`true`", meaning: "Likewise." },
  "secret-reflection-auto-namespaces": { on: "Certificate", value: "Patterns", meaning: "Likewise." },
};

export const REPLICATOR_DOCS: Docs = {
  "replicate-to": { on: "Source", value: "Patterns", meaning: "The namespaces that get a copy." },
  "replicate-to-matching": { on: "Source", value: "Selector", meaning: "These get one too. Empty means all." },
  "strip-labels": { on: "Source", value: "`true`", meaning: "Copies get none of the source's labels." },
  "keep-owner-references": { on: "Source", value: "`true`", meaning: "Not supported, and gets a Warning." },
  "replication-allowed": { on: "Source", value: "`true`", meaning: "Permits pulls, together with the next key." },
  "replication-allowed-namespaces": { on: "Source", value: "Patterns", meaning: "The namespaces that may pull." },
  "replicate-from": {
    on: "Pull target",
    value: "`namespace/name`",
    meaning: "Pulls from that source. Such an object does not push.",
  },
  "replicated-from-version": { on: "Pull target or copy", meaning: "The source's version when replicator last wrote." },
  "replicated-keys": { on: "Pull target or copy", meaning: "The keys from the source. keywake writes it too." },
  "replicated-at": { on: "Pull target or copy", meaning: "When replicator last wrote." },
};

export const KUBED_DOCS: Docs = {
  "sync": { on: "Source", value: "Selector", meaning: "The namespaces that get a copy. Empty or `true` means all." },
  "sync-contexts": { on: "Source", value: "Contexts", meaning: "Not supported, and gets a Warning." },
  "origin": { on: "Copy", meaning: "The source from which kubed made the copy." },
};

/** By the flag that renames each key. */
export const RELOADER_DOCS: Docs<Renaming> = {
  autoAnnotation: {
    on: "Workload or pod template",
    value: "`true`, `false`",
    meaning: "Follows what the pods read. `false` opts out of `--restart-all`.",
  },
  secretAutoAnnotation: { on: "Workload or pod template", value: "`true`, `false`", meaning: "The same, for Secrets." },
  configmapAutoAnnotation: { on: "Workload or pod template", value: "`true`, `false`", meaning: "For ConfigMaps." },
  secretproviderclassAutoAnnotation: {
    on: "Workload or pod template",
    value: "`true`, `false`",
    meaning: "For SecretProviderClasses, with `--csi`.",
  },
  secretAnnotation: {
    on: "Workload or pod template",
    value: "Patterns",
    meaning: "Follows these Secrets whole, read or not.",
  },
  configmapAnnotation: { on: "Workload or pod template", value: "Patterns", meaning: "The same, for ConfigMaps." },
  secretproviderclassAnnotation: {
    on: "Workload or pod template",
    value: "Patterns",
    meaning: "For SecretProviderClasses, with `--csi`.",
  },
  secretExcludeAnnotation: { on: "Workload", value: "Names", meaning: "Never follows these Secrets." },
  configmapExcludeAnnotation: { on: "Workload", value: "Names", meaning: "The same, for ConfigMaps." },
  secretproviderclassExcludeAnnotation: { on: "Workload", value: "Names", meaning: "For SecretProviderClasses." },
  autoSearchAnnotation: {
    on: "Workload or pod template",
    value: "`true`",
    meaning: "Follows what the pods read, if that has `match`.",
  },
  searchMatchAnnotation: { on: "Source", value: "`true`", meaning: "Workloads with `search` follow it." },
  ignoreAnnotation: { on: "Source", value: "`true`", meaning: "It restarts nothing, even by keywake's annotations." },
  pauseDeploymentAnnotation: {
    on: "Deployment",
    value: "Duration",
    meaning: "Delays the restart, counted from the first change.",
  },
  pauseDeploymentTimeAnnotation: { on: "Deployment", meaning: "When Reloader paused it. keywake ends that pause." },
};

/** Under Reloader's prefix. No flag renames them. */
export const RELOADER_FIXED_DOCS: Docs = {
  "rollout-strategy": {
    on: "Argo Rollout",
    value: "`rollout`, `restart`",
    meaning: "`restart` sets `spec.restartAt` and keeps the template.",
  },
  "last-reloaded-from": { on: "Pod template", meaning: "Reloader's stamp. keywake leaves it alone." },
};
