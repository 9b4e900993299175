import { LARGEST_BATCH } from "../api/annotations/restart.ts";
import { LONGEST_PERIOD } from "../api/duration.ts";
import { DEFAULT_DIALECTS, FOREIGN_DIALECTS } from "../api/settings.ts";
import { CONTROLLERS } from "../controllers/all.ts";
import { LOG_FORMATS, LOG_LEVELS } from "../log.ts";
import { WAIT_FIELDS } from "../query/expectation.ts";
import type { FlagGroup } from "./flag.ts";
import * as value from "./values.ts";

// No key may end in "Port" or "Host": for a Service named keywake, Kubernetes sets KEYWAKE_PORT and the like.

export const CONNECTION_FLAGS = {
  title: "Cluster",
  flags: {
    kubeconfig: {
      value: "<file>",
      help: "the kubeconfig to use (default: KUBECONFIG, ~/.kube/config, then the pod's service account)",
      schema: value.text,
    },
    context: { value: "<name>", help: "the kubeconfig's context (default: its current one)", schema: value.text },
  },
} satisfies FlagGroup;

export const SETTINGS_FLAGS = {
  title: "Behaviour",
  flags: {
    systemNamespace: {
      value: "<name>",
      help: "where keywake keeps its own state (default: the pod's namespace, else keywake-system)",
      schema: value.namespaceName,
    },
    controllers: {
      value: "<list>",
      help: `the controllers to run, of: ${CONTROLLERS.map(({ name }) => name).join(", ")}; !name leaves one out`,
      schema: value.someOf(CONTROLLERS.map(({ name }) => name)),
      fallback: "all",
      list: true,
    },
    namespaces: {
      value: "<list>",
      help: "read and write these namespaces only, which needs no ClusterRole (default: all)",
      schema: value.namespaceNames,
      list: true,
    },
    excludeNamespaces: {
      value: "<globs>",
      help: "leave these namespaces alone",
      schema: value.nameFilter,
      list: true,
    },
    sourceNamespaces: {
      value: "<globs>",
      help: "the namespaces that may push copies into others (default: all)",
      schema: value.nameFilter,
      list: true,
    },
    compat: {
      value: "<list>",
      help: `other tools whose annotations to honour, of: ${FOREIGN_DIALECTS.join(", ")}; or none`,
      schema: value.someOf(FOREIGN_DIALECTS),
      fallback: DEFAULT_DIALECTS.join(","),
      list: true,
      mayBeEmpty: true,
    },
    deleteGrace: {
      value: "<duration>",
      help: "how long copies outlive a deleted source",
      schema: value.duration(),
      fallback: "1m",
    },
    restarts: {
      value: "<mode>",
      help: "enforce, or observe to keep baselines current and restart nothing",
      schema: value.oneOf(["enforce", "observe"]),
      fallback: "enforce",
    },
    restartAll: {
      value: "[true|false]",
      help: 'restart every workload that does not say keywake.dev/restart: "false"',
      schema: value.boolean,
      fallback: "false",
    },
    restartDebounce: {
      value: "<duration>",
      help: "changes this close together give one restart; 0s turns it off",
      schema: value.duration(),
      fallback: "2s",
    },
    defaultRolloutBatch: {
      value: "<number>",
      help: "how many consumers of a source restart at a time, where it does not say (default: all)",
      schema: value.integer(1, LARGEST_BATCH),
    },
    triggerCronjobs: {
      value: "[true|false]",
      help: "let a CronJob that opts in start one Job for each change",
      schema: value.boolean,
      fallback: "false",
    },
    topicCheckInterval: {
      value: "<duration>",
      help: "how often each ObjectStore is probed and its topics are compared with the gateway's",
      schema: value.duration(1000),
      fallback: "5m",
    },
    plainHttpRegistries: {
      value: "<list>",
      help: "hosts, with or without a port, to which a Registry's verify may log in without TLS",
      schema: value.hosts(true),
      list: true,
    },
    admissionNames: {
      value: "<list>",
      help: "the DNS names or IP addresses for the admission webhooks' certificate",
      schema: value.hosts(false),
      list: true,
    },
    admissionCertLifetime: {
      value: "<duration>",
      help: "how long that certificate lasts; it is renewed after two thirds",
      schema: value.duration(10_000, LONGEST_PERIOD),
      fallback: "480h",
    },
    resticImage: {
      value: "<image>",
      help: "the image of the backup Jobs, which needs restic and busybox",
      schema: value.text,
      fallback: "docker.io/restic/restic:0.18.1",
    },
    concurrency: {
      value: "<number>",
      help: "how many reconciles run at once",
      schema: value.integer(1, 1024),
      fallback: "32",
    },
    watchTimeout: {
      value: "<duration>",
      help: "the longest that a silent connection goes unnoticed (default: 30s)",
      schema: value.duration(1000),
    },
  },
} satisfies FlagGroup;

export const ELECTION_FLAGS = {
  title: "Replicas",
  flags: {
    leaderElect: {
      value: "[true|false]",
      help: "write only while holding the Lease",
      schema: value.boolean,
      fallback: "true",
    },
  },
} satisfies FlagGroup;

export const HTTP_FLAGS = {
  title: "HTTP",
  flags: {
    listen: {
      value: "<host:port>",
      help: "where to serve probes, metrics and triggers",
      schema: value.address,
      fallback: "127.0.0.1:8080",
    },
    tokenFile: {
      value: "<file>",
      help: "static tokens for /v1, one a line; see also KEYWAKE_TOKEN",
      schema: value.text,
    },
    tlsCertFile: { value: "<file>", help: "serve HTTPS with this PEM certificate", schema: value.text },
    tlsKeyFile: { value: "<file>", help: "the certificate's PEM key", schema: value.text },
    admissionListen: {
      value: "<host:port>",
      help: "where to serve the admission webhooks, over HTTPS (default: nowhere)",
      schema: value.address,
    },
  },
} satisfies FlagGroup;

export const LOG_FLAGS = {
  title: "Logs",
  flags: {
    logLevel: {
      value: "<level>",
      help: LOG_LEVELS.join(", "),
      schema: value.oneOf(LOG_LEVELS, { warning: "warn" }),
      fallback: "info",
    },
    logFormat: {
      value: "<format>",
      help: "text or json (default: text on a terminal, else json)",
      schema: value.oneOf(LOG_FORMATS),
    },
  },
} satisfies FlagGroup;

export const OUTPUT_FLAGS = {
  title: "Output",
  flags: {
    output: {
      short: "o",
      value: "<format>",
      help: "text or json",
      schema: value.oneOf(["text", "json"]),
      fallback: "text",
    },
  },
} satisfies FlagGroup;

export const SUBJECT_FLAGS = {
  title: "Object",
  flags: {
    namespace: {
      short: "n",
      value: "<name>",
      help: "its namespace (default: the context's)",
      schema: value.namespaceName,
    },
  },
} satisfies FlagGroup;

export const WAIT_FLAGS = {
  title: "Waiting",
  flags: {
    timeout: { value: "<duration>", help: "how long to wait", schema: WAIT_FIELDS.timeout, fallback: "2m" },
    strict: {
      value: "[true|false]",
      help: "fail for readers that have not opted in, or were unhealthy before",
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
  LOG_FLAGS,
];

/** It has no flag, because other users of a machine can read a command line. */
export const TOKEN_VARIABLE = "KEYWAKE_TOKEN";
