import type { NameFilter } from "./names.ts";
import type { Destination } from "./notifications.ts";

export const FOREIGN_DIALECTS = ["reflector", "replicator", "reloader", "reflector-certificates"] as const;
/** `reflector-certificates` is opt-in: a forgotten annotation on a Certificate would start copying a private key. */
export const DEFAULT_DIALECTS = FOREIGN_DIALECTS.filter((dialect) => dialect !== "reflector-certificates");
export type ForeignDialect = typeof FOREIGN_DIALECTS[number];

/** What the flags decide about the operator's behaviour. Durations are in milliseconds. */
export interface Settings {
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
  compat: ReadonlySet<ForeignDialect>;
  concurrency: number;
  watchTimeout: number;
  deleteGrace: number;
  /** `observe` keeps baselines current and restarts nothing. */
  restarts: "enforce" | "observe";
  restartAll: boolean;
  restartDebounce: number;
  triggerCronjobs: boolean;
  evictPods: boolean;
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
}

export function serves({ namespaces, excludeNamespaces }: Settings, namespace: string): boolean {
  return (namespaces?.includes(namespace) ?? true) && !excludeNamespaces?.matches(namespace);
}
