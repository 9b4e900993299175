import * as v from "valibot";
import { LARGEST_BATCH } from "../api/annotations/restart.ts";
import { LONGEST_PERIOD } from "../api/duration.ts";
import { ACCESS_KINDS } from "../api/kinds/access.ts";
import { DEFAULT_DIALECTS, FOREIGN_DIALECTS } from "../api/settings.ts";
import { boolean, type TextSchema } from "../api/values.ts";
import { CONTROLLERS } from "../controllers/all.ts";
import { LOG_FORMATS, LOG_LEVELS } from "../log.ts";
import { WAIT_FIELDS } from "../query/expectation.ts";
import type { FlagGroup } from "./flag.ts";
import { HOOK_FLAGS, RELOADER_FLAGS, UNNEEDED_FLAGS } from "./reloader_flags.ts";
import * as value from "./values.ts";
import { workloadKinds } from "./workload_kinds.ts";

// Each kind of value has one placeholder, from which the chart's values schema also takes its type.
const FILE = { value: "<file>", schema: v.string() };
const BOOLEAN = { value: "[true|false]", schema: value.boolean };
const ADDRESS = { value: "<host:port>", schema: value.address };
const NAMESPACE = { value: "<name>", schema: value.namespaceName };
const GLOBS = { value: "<globs>", schema: value.nameFilter, list: true };
const duration = (least?: number, most?: number) => ({ value: "<duration>", schema: value.duration(least, most) });
const integer = (least: number, most: number) => ({ value: "<number>", schema: value.integer(least, most) });
const list = <T>(schema: TextSchema<T>) => ({ value: "<list>", schema, list: true });

// No key may end in "Port" or "Host": for a Service named keywake, Kubernetes sets KEYWAKE_PORT and the like.

export const CONNECTION_FLAGS = {
  title: "Cluster",
  flags: {
    kubeconfig: {
      ...FILE,
      help: "the kubeconfig to use (default: KUBECONFIG, ~/.kube/config, then the pod's service account)",
    },
    context: { value: "<name>", help: "the kubeconfig's context (default: its current one)", schema: v.string() },
  },
} satisfies FlagGroup;

export const SETTINGS_FLAGS = {
  title: "Behaviour",
  flags: {
    systemNamespace: {
      ...NAMESPACE,
      help: "where keywake keeps its own state (default: the pod's namespace, else keywake-system)",
    },
    controllers: {
      ...list(value.someOf(CONTROLLERS.map(({ name }) => name))),
      help: `the controllers to run, of: ${CONTROLLERS.map(({ name }) => name).join(", ")}; !name leaves one out`,
      fallback: "all",
    },
    namespaces: {
      ...list(value.namespaceNames),
      help: "read and write these namespaces only, which needs no ClusterRole (default: all)",
    },
    excludeNamespaces: { ...GLOBS, help: "leave these namespaces alone" },
    sourceNamespaces: { ...GLOBS, help: "the namespaces that may push copies into others (default: all)" },
    mirrorKinds: {
      ...list(value.someOf(ACCESS_KINDS.map(({ plural }) => plural))),
      help: "also mirror roles, rolebindings or serviceaccounts, from the namespaces that --source-namespaces names",
    },
    compat: {
      // "all" leaves out kubed. Otherwise an upgrade would start copying for every forgotten kubed annotation.
      ...list(value.someOf(FOREIGN_DIALECTS, ["kubed"])),
      help: `other tools whose annotations to honour, of: ${FOREIGN_DIALECTS.join(", ")}; or none`,
      fallback: DEFAULT_DIALECTS.join(","),
      mayBeEmpty: true,
    },
    deleteGrace: { ...duration(), help: "how long copies outlive a deleted source", fallback: "1m" },
    restarts: {
      value: "<mode>",
      help: "enforce; observe to keep baselines current and restart nothing; or external, where waits need proof too",
      schema: value.oneOf(["enforce", "observe", "external"]),
      fallback: "enforce",
    },
    restartAll: {
      ...BOOLEAN,
      help: 'restart every workload that does not say keywake.dev/restart: "false"',
      fallback: "false",
    },
    restartDebounce: {
      ...duration(),
      help: "changes this close together give one restart; 0s turns it off",
      fallback: "2s",
    },
    defaultRolloutBatch: {
      ...integer(1, LARGEST_BATCH),
      help: "how many consumers of a source restart at a time, where it does not say (default: all)",
    },
    triggerCronjobs: {
      ...BOOLEAN,
      help: "let a CronJob that opts in start one Job for each change",
      fallback: "false",
    },
    evictPods: {
      ...BOOLEAN,
      help: "let a workload ask for its pods to be evicted, with restart-strategy: evict",
      fallback: "false",
    },
    workloadKinds: {
      value: "<kinds>",
      help: "further kinds to restart, each as {group: G, kind: K, template: PATH, condition: TYPE, podLabel: KEY}",
      schema: workloadKinds,
      list: true,
    },
    csi: {
      ...BOOLEAN,
      alias: "enableCsiIntegration",
      help: "follow the SecretProviderClasses of the Secrets Store CSI driver",
      fallback: "false",
    },
    rotationHooks: {
      ...BOOLEAN,
      help: "let a RotatingSecret run its hooks, as Jobs; the chart turns this off",
      fallback: "true",
    },
    topicCheckInterval: {
      ...duration(1000),
      help: "how often each ObjectStore is probed and its topics are compared with the gateway's",
      fallback: "5m",
    },
    plainHttpRegistries: {
      ...list(value.hosts(true)),
      help: "hosts, with or without a port, to which a Registry's verify may log in without TLS",
    },
    admissionNames: {
      ...list(value.hosts(false)),
      help: "the DNS names or IP addresses for the admission webhooks' certificate",
    },
    admissionCertLifetime: {
      ...duration(10_000, LONGEST_PERIOD),
      help: "how long that certificate lasts; it is renewed after two thirds",
      fallback: "480h",
    },
    resticImage: {
      value: "<image>",
      help: "the image of the backup Jobs, which needs restic and busybox",
      schema: v.string(),
      fallback: "docker.io/restic/restic:0.18.1",
    },
    concurrency: { ...integer(1, 1024), help: "how many reconciles run at once", fallback: "32" },
    namespaceMemoryLimit: {
      ...integer(1, 65_536),
      help: "the MiB that one namespace's large objects may take; past it, keywake changes nothing there",
      fallback: "64",
    },
    watchTimeout: { ...duration(1000), help: "the longest that a silent connection goes unnoticed (default: 30s)" },
  },
} satisfies FlagGroup;

export const ELECTION_FLAGS = {
  title: "Replicas",
  flags: {
    leaderElect: { ...BOOLEAN, help: "write only while holding the Lease", fallback: "true" },
  },
} satisfies FlagGroup;

export const HTTP_FLAGS = {
  title: "HTTP",
  flags: {
    listen: { ...ADDRESS, help: "where to serve probes, metrics and triggers", fallback: "127.0.0.1:8080" },
    tokenFile: { ...FILE, help: "static tokens for /v1, one a line; see also KEYWAKE_TOKEN" },
    tlsCertFile: { ...FILE, help: "serve HTTPS with this PEM certificate" },
    tlsKeyFile: { ...FILE, help: "the certificate's PEM key" },
    admissionListen: { ...ADDRESS, help: "where to serve the admission webhooks, over HTTPS (default: nowhere)" },
  },
} satisfies FlagGroup;

export const NOTIFY_FLAGS = {
  title: "Notifications",
  flags: {
    notifyFile: { ...FILE, help: "a YAML file that lists where to send notifications" },
  },
} satisfies FlagGroup;

export const NOTIFY_TEST_FLAGS = {
  title: "Notifications",
  flags: {
    destination: { value: "<name>", help: "send to this one only", schema: v.string() },
  },
} satisfies FlagGroup;

export const UNDO_FLAGS = {
  title: "Undoing",
  flags: {
    yes: { short: "y", help: "write without asking", schema: boolean },
  },
} satisfies FlagGroup;

export const ROTATE_FLAGS = {
  title: "Rotating",
  flags: {
    wait: { help: "wait until the rotation is over", schema: boolean },
    timeout: { value: "<duration>", help: "how long to wait", schema: WAIT_FIELDS.timeout, fallback: "1h" },
    abort: { help: "go back to the old value instead, and revoke the new one", schema: boolean },
  },
} satisfies FlagGroup;

export const SNAPSHOTS_FLAGS = {
  title: "Listing",
  flags: { timeout: { ...duration(1000), help: "how long its Job may take", fallback: "5m" } },
} satisfies FlagGroup;

export const LOG_FLAGS = {
  title: "Logs",
  flags: {
    logLevel: {
      value: "<level>",
      help: LOG_LEVELS.join(", "),
      schema: value.oneOf(LOG_LEVELS, { warning: "warn", trace: "debug", fatal: "error", panic: "error" }),
      fallback: "info",
    },
    logFormat: {
      value: "<format>",
      help: "text or json (default: text on a terminal, else json)",
      schema: value.oneOf(LOG_FORMATS),
      emptyIsUnset: true,
    },
  },
} satisfies FlagGroup;

export const OUTPUT_FLAGS = {
  title: "Output",
  flags: {
    output: {
      short: "o",
      value: "<format>",
      help: "text, json, yaml, or wide, which folds and shortens nothing",
      schema: value.oneOf(["text", "json", "yaml", "wide"], { yml: "yaml" }),
      fallback: "text",
    },
  },
} satisfies FlagGroup;

export const SUBJECT_FLAGS = {
  title: "Object",
  flags: {
    namespace: { ...NAMESPACE, short: "n", help: "its namespace (default: the context's)" },
  },
} satisfies FlagGroup;

export const SCOPE_FLAGS = {
  title: "Scope",
  flags: {
    namespace: { ...NAMESPACE, short: "n", help: "only this namespace" },
    allNamespaces: { short: "A", help: "the whole cluster, which is the default", schema: boolean },
  },
} satisfies FlagGroup;

export const WATCH_FLAGS = {
  title: "Output",
  flags: {
    watch: { short: "w", help: "print it again each time that it changes, until Ctrl-C", schema: boolean },
  },
} satisfies FlagGroup;

export const TRACE_FLAGS = {
  title: "Tracing",
  flags: {
    pods: { help: "list each pod that is not proven to have the value, and since when", schema: boolean },
  },
} satisfies FlagGroup;

export const WAIT_FLAGS = {
  title: "Waiting",
  flags: {
    timeout: { value: "<duration>", help: "how long to wait", schema: WAIT_FIELDS.timeout, fallback: "2m" },
    strict: {
      value: "[true|false]",
      help: "fail for readers that have not opted in, were unhealthy before, or are unproven",
      schema: WAIT_FIELDS.strict,
      fallback: "false",
    },
    only: { value: "<globs>", help: "wait for these namespaces only", schema: WAIT_FIELDS.namespaces, list: true },
    after: {
      value: "<version>",
      help: "first wait for content newer than at this resourceVersion",
      schema: WAIT_FIELDS.after,
    },
  },
} satisfies FlagGroup;

/** The flags of `run`. */
export const ALL_FLAGS: readonly FlagGroup[] = [
  CONNECTION_FLAGS,
  SETTINGS_FLAGS,
  ELECTION_FLAGS,
  HTTP_FLAGS,
  NOTIFY_FLAGS,
  LOG_FLAGS,
  RELOADER_FLAGS,
  HOOK_FLAGS,
  UNNEEDED_FLAGS,
];

/** The token has no flag, because other users of a machine can read a command line. */
export const TOKEN_VARIABLE = "KEYWAKE_TOKEN";
