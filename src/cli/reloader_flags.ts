// Reloader's flags under its own names, so that its `args` can be pasted.
import * as v from "valibot";
import {
  annotationKey,
  ignoredResources,
  ignoredWorkloads,
  labelSelector,
  RELOADER_KEYS,
  type Renaming,
  RENAMINGS,
} from "../api/dialects/reloader_options.ts";
import { type TextSchema, typed } from "../api/values.ts";
import { UserError } from "../errors.ts";
import { parseProxy } from "../kube/connect/proxy.ts";
import type { FlagGroup } from "./flag.ts";
import * as value from "./values.ts";

// Reloader takes an empty value for none, and templates rely on that.
const emptyIsUnset = true;
const BOOLEAN = { value: "[true|false]", schema: value.boolean, emptyIsUnset };
const TEXT = { value: "<text>", schema: v.string(), emptyIsUnset };
const list = <T>(value: string, schema: TextSchema<T>) => ({ value, schema, list: true, emptyIsUnset });

/** A URL is a credential, so no error quotes it. */
function url(parse: (text: string) => URL | null | undefined, what: string) {
  const schema = typed((text) => {
    const parsed = parse(text);
    if (parsed) return parsed;
    throw new UserError(`it is no ${what} URL; correct it`);
  });
  return { value: "<url>", schema, emptyIsUnset };
}

const HTTP_URL = url((text) => /^https?:\/\//i.test(text) ? URL.parse(text) : undefined, "http or https");

/** A boolean whose error does not quote the input, which may be a webhook URL in the wrong flag. */
const SWITCH = {
  ...BOOLEAN,
  schema: typed((text) => {
    const parsed = v.safeParse(value.boolean, text);
    if (parsed.success) return parsed.output;
    throw new UserError('write "true" or "false"');
  }),
};

const renaming = (flag: Renaming) => ({
  value: "<key>",
  help: `read this in place of ${RELOADER_KEYS[flag]}`,
  schema: annotationKey,
});

/** These flags change what queries answer, so the leader publishes them on its Lease. */
export const RELOADER_FLAGS = {
  title: "Reloader's flags",
  flags: {
    autoReloadAll: { ...BOOLEAN, help: "treat a workload with no auto annotation as if it had one" },
    reloadOnCreate: { ...BOOLEAN, help: "restart when an object appears that the pods started without" },
    reloadOnDelete: { ...BOOLEAN, help: "restart when an object is deleted, if new pods can start without it" },
    restartNamespaces: {
      value: "<globs>",
      schema: value.nameFilter,
      list: true,
      help: "restart in these namespaces only, as with Reloader's KUBERNETES_NAMESPACE (default: all)",
    },
    namespacesToIgnore: { ...list("<globs>", value.nameFilter), help: "restart nothing in these namespaces" },
    namespaceSelector: { ...list("<selector>", labelSelector), help: "restart only in namespaces with these labels" },
    resourceLabelSelector: {
      ...list("<selector>", labelSelector),
      help: "restart only for Secrets, ConfigMaps and SecretProviderClasses with these labels",
    },
    resourcesToIgnore: { ...list("<list>", ignoredResources), help: "restart for no secrets, or for no configmaps" },
    ignoredWorkloadTypes: {
      ...list("<list>", ignoredWorkloads),
      help: "jobs, cronjobs or both, whose annotations then do not count",
    },
    ...Object.fromEntries(RENAMINGS.map((flag) => [flag, renaming(flag)])) as Record<
      Renaming,
      ReturnType<typeof renaming>
    >,
  },
} satisfies FlagGroup;

/** These flags hold secret URLs, so they are never published. */
export const HOOK_FLAGS = {
  title: "Reloader's webhook and alerts",
  flags: {
    webhookUrl: { ...HTTP_URL, help: "post each change here, and restart nothing" },
    alertOnReload: { ...SWITCH, help: "post an alert for each restart; also ALERT_ON_RELOAD" },
    alertWebhookUrl: { ...HTTP_URL, help: "where to; also ALERT_WEBHOOK_URL" },
    alertSink: { ...TEXT, help: "slack, teams, gchat or raw; also ALERT_SINK (default: raw)" },
    alertProxy: {
      ...url((text) => parseProxy(text.includes("://") ? text : `http://${text}`), "http, https or socks5"),
      help: "a proxy for alerts; also ALERT_WEBHOOK_PROXY",
    },
    alertAdditionalInfo: { ...TEXT, help: "text to put in front; also ALERT_ADDITIONAL_INFO" },
    alertStructured: { ...SWITCH, help: "send a raw alert as JSON; also ALERT_STRUCTURED" },
  },
} satisfies FlagGroup;

/** A flag that accepts any value. `help` ends the sentence that is logged. */
const unneeded = (value: string, help: string) => ({ value, help, schema: v.string(), mayBeEmpty: true });
const election = (value = "<value>") => unneeded(value, "keywake elects a leader by its own Lease; see --leader-elect");
const discovered = unneeded("[value]", "keywake finds out by itself whether the cluster has that kind");
const listening = unneeded("<value>", "keywake serves probes and metrics at --listen");

export const UNNEEDED_FLAGS = {
  title: "Reloader's flags that keywake has no need of",
  hidden: true,
  flags: {
    enableHa: election("[value]"),
    leaderElectionId: election(),
    leaderElectionNamespace: election(),
    leaderElectionLeaseDuration: election(),
    leaderElectionRenewDeadline: election(),
    leaderElectionRetryPeriod: election(),
    leaderElectionReleaseOnCancel: election("[value]"),
    isArgoRollouts: { ...discovered, name: "--is-Argo-Rollouts" },
    isOpenshift: discovered,
    reloadStrategy: unneeded("<value>", "a restart always sets one annotation in the pod template"),
    syncAfterRestart: unneeded("[value]", "a workload's baseline shows what changed while keywake was down"),
    enablePprof: unneeded("[value]", "keywake is not a Go program"),
    pprofAddr: unneeded("<value>", "keywake is not a Go program"),
    metricsAddr: listening,
    healthAddr: listening,
  },
} satisfies FlagGroup;

export const META_INFO_FLAGS = {
  title: "Reloader's options",
  flags: {
    reloaderNamespace: {
      value: "<name>",
      schema: value.namespaceName,
      help: "trust the ConfigMap reloader-meta-info in this namespace, and no other",
    },
  },
} satisfies FlagGroup;
