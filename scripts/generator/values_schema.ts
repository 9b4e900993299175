import { toJsonSchema } from "@valibot/to-json-schema";
import * as v from "valibot";
import { MOST_DECLARED } from "../../src/api/kinds/declared.ts";
import { EVENTS, FORMATS, MOST_DESTINATIONS } from "../../src/api/notifications.ts";
import { wordsOf } from "../../src/api/values.ts";
import type { Flag } from "../../src/cli/flag.ts";
import { LOG_FLAGS, SETTINGS_FLAGS } from "../../src/cli/flags.ts";
import { RELOADER_FLAGS } from "../../src/cli/reloader_flags.ts";
import { CONTROLLERS } from "../../src/controllers/all.ts";

/** Flags that the chart sets from other values. */
const OWN_FLAGS = ["systemNamespace", "controllers", "namespaces", "admissionNames"];
const FLAGS = Object.entries<Flag>({ ...SETTINGS_FLAGS.flags, ...LOG_FLAGS.flags, ...RELOADER_FLAGS.flags })
  .filter(([key]) => !OWN_FLAGS.includes(key));

/** Refuses an unknown key, which would otherwise be a typo without effect. */
const section = (entries: v.ObjectEntries) => v.partial(v.strictObject(entries));
const integer = (least: number, most = 2 ** 31 - 1) =>
  v.pipe(v.number(), v.integer(), v.minValue(least), v.maxValue(most));
const matching = (pattern: RegExp) => v.pipe(v.string(), v.regex(pattern));
const labels = v.record(v.string(), v.string());
/** A part of a Kubernetes object, which the API server checks. */
const verbatim = v.looseObject({});

const words = v.pipe(v.array(v.string()), v.minLength(1));
/** RBAC takes no wildcard for a name. */
const roleNames = v.array(matching(/^[^*/%\s]+$/));

/** The patterns keep a wildcard out of the RBAC rules. keywake checks the rest when it starts. */
const WorkloadKindSchema = v.strictObject({
  group: matching(/^[-a-z0-9]+(\.[-a-z0-9]+)+$/),
  kind: matching(/^[A-Z][A-Za-z0-9]*$/),
  template: v.string(),
  condition: v.string(),
  podLabel: v.optional(v.string()),
  plural: v.optional(matching(/^[a-z][-a-z0-9]*$/)),
});

function typeOf({ value, list }: Flag): v.GenericSchema {
  if (value === "[true|false]") return v.boolean();
  if (value === "<number>") return integer(1);
  if (value === "<kinds>") return v.pipe(v.array(WorkloadKindSchema), v.maxLength(MOST_DECLARED));
  // YAML and --set both read a bare 0 as a number.
  if (value === "<duration>") return v.union([v.string(), v.literal(0)]);
  return list ? v.union([v.array(v.string()), v.string()]) : v.string();
}

function settingOf(flag: Flag): v.GenericSchema {
  const { help, fallback } = flag;
  return v.pipe(typeOf(flag), v.description(fallback === undefined ? help : `${help} (default: ${fallback})`));
}

/** The words that each setting of a few choices takes. A template checks them, as a schema cannot ignore letter case. */
export function choices(): Record<string, unknown> {
  return Object.fromEntries(FLAGS.flatMap(([key, { schema }]) => {
    const taken = wordsOf(schema);
    return taken ? [[key, [...taken.choices, ...taken.aliases]]] : [];
  }));
}

export function valuesSchema(): unknown {
  return toJsonSchema(section({
    global: verbatim,
    // For a parent chart's `condition`.
    enabled: v.boolean(),
    fullnameOverride: v.string(),
    image: section({
      repository: matching(/^[^@\s]+$/),
      tag: v.union([v.string(), v.number()]),
      digest: matching(/^(sha256:[0-9a-f]{64})?$/),
      pullPolicy: v.picklist(["Always", "IfNotPresent", "Never"]),
    }),
    imagePullSecrets: v.array(v.strictObject({ name: v.string() })),
    replicaCount: integer(0),
    controllers: section(Object.fromEntries(CONTROLLERS.map(({ name }) => [name, v.boolean()]))),
    namespaces: v.array(matching(/^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/)),
    settings: section(Object.fromEntries(FLAGS.map(([key, flag]) => [key, settingOf(flag)]))),
    reloader: section({ args: v.array(v.string()) }),
    http: section({ tokenSecret: v.string(), tlsSecret: v.string() }),
    notifications: section({
      destinations: v.pipe(
        v.array(v.strictObject({
          name: matching(/^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/),
          type: v.picklist(FORMATS),
          secret: matching(/^[a-z0-9][-.a-z0-9]*$/),
          events: v.optional(v.pipe(v.array(v.picklist(EVENTS)), v.minLength(1))),
          namespaces: v.optional(v.pipe(v.array(v.string()), v.minLength(1))),
        })),
        v.maxLength(MOST_DESTINATIONS),
      ),
    }),
    admission: section({
      enabled: v.boolean(),
      validating: v.boolean(),
      mutating: v.boolean(),
      timeoutSeconds: integer(1, 10),
      port: integer(1024, 65535),
    }),
    crds: section({ install: v.boolean() }),
    rbac: section({
      create: v.boolean(),
      triggerSubjects: v.array(verbatim),
      bindClusterRoles: roleNames,
      bindRoles: roleNames,
      mirroredRules: v.array(
        v.strictObject({ apiGroups: words, resources: words, resourceNames: v.optional(words), verbs: words }),
      ),
    }),
    serviceAccount: section({ create: v.boolean(), name: v.string(), annotations: labels }),
    service: section({ port: integer(1, 65535), annotations: labels }),
    resources: verbatim,
    podSecurityContext: verbatim,
    securityContext: verbatim,
    podLabels: labels,
    podAnnotations: labels,
    priorityClassName: v.string(),
    nodeSelector: labels,
    tolerations: v.array(verbatim),
    affinity: verbatim,
    topologySpreadConstraints: v.array(verbatim),
    extraEnv: v.array(verbatim),
    extraVolumes: v.array(verbatim),
    extraVolumeMounts: v.array(verbatim),
    podDisruptionBudget: section({ enabled: v.boolean() }),
    networkPolicy: section({ enabled: v.boolean(), from: v.array(verbatim), egress: v.array(verbatim) }),
    serviceMonitor: section({ enabled: v.boolean(), labels, interval: matching(/^(\d+[hms])+$/), tlsConfig: verbatim }),
    alerts: section({ enabled: v.boolean(), labels }),
    dashboard: section({ enabled: v.boolean(), labels }),
  }));
}
