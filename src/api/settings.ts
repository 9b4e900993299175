import type { ReloaderSettings } from "./dialects/reloader_options.ts";
import type { Hook } from "./hooks.ts";
import type { DeclaredKind } from "./kinds/workloads.ts";
import type { NameFilter } from "./names.ts";
import type { Destination } from "./notifications.ts";

export const FOREIGN_DIALECTS = ["reflector", "replicator", "reloader", "reflector-certificates", "kubed"] as const;
/** `reflector-certificates` is opt-in: a forgotten annotation on a Certificate would start copying a private key. */
export const DEFAULT_DIALECTS: readonly ForeignDialect[] = ["reflector", "replicator", "reloader"];
export type ForeignDialect = typeof FOREIGN_DIALECTS[number];

/** What the flags decide about the operator's behaviour. Durations are in milliseconds. */
export interface Settings extends ReloaderSettings {
  systemNamespace: string;
  /** The flags behind these settings, as variables. The leader puts them on its Lease, for the other commands. */
  variables: Readonly<Record<string, string>>;
  /** The names of the controllers that run. */
  controllers: readonly string[];
  /** The only namespaces to read and write; absent means the whole cluster. */
  namespaces?: readonly string[];
  excludeNamespaces?: NameFilter;
  /** The namespaces that may push copies; absent means all. */
  sourceNamespaces?: NameFilter;
  /** Which of `roles`, `rolebindings` and `serviceaccounts` are mirrored; absent means none. */
  mirrorKinds?: readonly string[];
  compat: ReadonlySet<ForeignDialect>;
  concurrency: number;
  watchTimeout: number;
  /** The memory that one namespace's large objects may take, in MiB. */
  namespaceMemoryLimit: number;
  deleteGrace: number;
  /** `observe` keeps baselines current and restarts nothing. So does `external`, but its waits need proof from pods. */
  restarts: "enforce" | "observe" | "external";
  restartAll: boolean;
  restartDebounce: number;
  triggerCronjobs: boolean;
  evictPods: boolean;
  workloadKinds?: readonly DeclaredKind[];
  /** SecretProviderClasses are followed. */
  csi: boolean;
  rotationHooks: boolean;
  topicCheckInterval: number;
  defaultRolloutBatch?: number;
  /** Hosts and `host:port` pairs to which a login may go without TLS. */
  plainHttpRegistries?: readonly string[];
  /** The names in the webhooks' serving certificate; absent if admission is off. */
  admissionNames?: readonly string[];
  admissionCertLifetime: number;
  resticImage: string;
  /** Where notifications go. Only `run` has them. */
  destinations?: readonly Destination[];
  /** Reloader's webhook and alerts. Only `run` has them. */
  hooks?: readonly Hook[];
}

export function serves({ namespaces, excludeNamespaces }: Settings, namespace: string): boolean {
  return (namespaces?.includes(namespace) ?? true) && !excludeNamespaces?.matches(namespace);
}
