import * as v from "valibot";
import { PREFIX } from "../../api/annotations/field.ts";
import { transform } from "../../api/kind.ts";
import { NAMESPACE } from "../../api/kinds/core.ts";
import { LEASE, type Lease } from "../../api/kinds/lease.ts";
import { filterOf } from "../../api/names.ts";
import type { Settings } from "../../api/settings.ts";
import { type Api, createWrite, type Write } from "../../kube/api.ts";
import type { Client, Permit } from "../../kube/client.ts";
import { hasCode, ignoring } from "../../kube/errors.ts";
import { ServerApi } from "../../kube/server_api.ts";

export const LEASE_NAME = "keywake";
export const APP_LABELS = { "app.kubernetes.io/name": "keywake" };
const SCOPE_ANNOTATION = `${PREFIX}scope`;

const ScopeSchema = v.object({
  v: v.literal(1),
  controllers: v.array(v.string()),
  namespaces: v.optional(v.array(v.string())),
  excluded: v.array(v.string()),
  variables: v.optional(v.record(v.string(), v.string()), {}),
});
const StoredScopeSchema = v.pipe(v.string(), v.parseJson(), ScopeSchema);

/** What one installation works on. */
export type Scope = v.InferOutput<typeof ScopeSchema>;

function scopeOf({ controllers, namespaces, excludeNamespaces, variables }: Settings): Scope {
  const excluded = [...excludeNamespaces?.entries ?? []];
  return { v: 1, controllers: [...controllers], namespaces: namespaces && [...namespaces], excluded, variables };
}

export function leaseMetadata(settings: Settings) {
  return { labels: APP_LABELS, annotations: { [SCOPE_ANNOTATION]: JSON.stringify(scopeOf(settings)) } };
}

export function overlap(a: Scope, b: Scope): boolean {
  const serves = ({ namespaces, excluded }: Scope, namespace: string) =>
    (namespaces?.includes(namespace) ?? true) && !filterOf(excluded, () => {}).matches(namespace);
  return a.controllers.some((name) => b.controllers.includes(name)) &&
    ((a.namespaces ?? b.namespaces)?.some((namespace) => serves(a, namespace) && serves(b, namespace)) ?? true);
}

/** A keywake that runs, or has run, in the cluster. */
export interface Installation {
  namespace: string;
  /** Absent unless its Lease is held now. */
  holder?: string;
  /** Absent if a newer keywake wrote the Lease, in a format that this one cannot read. */
  scope?: Scope;
}

/** Finds installations by their Leases, as far as RBAC lets them be seen. */
export async function findInstallations(api: Api, settings: Settings, now: number): Promise<Installation[]> {
  const leases: Lease[] = [];
  const labelSelector = Object.entries(APP_LABELS).map((pair) => pair.join("=")).join();
  const list = (namespace?: string) =>
    api.list(LEASE, { namespace, labelSelector }, (raw) => leases.push(transform(LEASE, raw))).catch(ignoring(403));
  if (await list() === undefined) {
    for (const namespace of new Set([settings.systemNamespace, ...settings.namespaces ?? []])) await list(namespace);
  }
  return leases.map(({ metadata, spec }) => {
    const live = now < Date.parse(spec.renewTime) + spec.leaseDurationSeconds * 1000;
    const scope = v.safeParse(StoredScopeSchema, metadata.annotations[SCOPE_ANNOTATION]);
    return {
      namespace: metadata.namespace,
      holder: live && spec.holderIdentity || undefined,
      scope: scope.success ? scope.output : undefined,
    };
  });
}

/** Describes a running installation whose scope overlaps this one's. Replicas that share its Lease do not count. */
export function overlapAmong(found: Installation[], settings: Settings, leaderElect: boolean): string | undefined {
  const other = found.find(({ namespace, holder, scope }) =>
    holder !== undefined && !(leaderElect && namespace === settings.systemNamespace) &&
    (!scope || overlap(scope, scopeOf(settings)))
  );
  return other &&
    `Another keywake (${other.holder}) holds the Lease ${other.namespace}/${LEASE_NAME} and serves the same ` +
      "namespaces; stop it, choose other --namespaces, or stand by for it with leader election on and " +
      `--system-namespace ${other.namespace}`;
}

/** Without the right to get or create the namespace, it is assumed to exist. */
export async function ensureNamespace(api: Api, name: string): Promise<void> {
  const create = () => api.write(createWrite(NAMESPACE, { namespace: "", name }, {}));
  await api.get(NAMESPACE, "", name).then((found) => found ?? create()).catch(ignoring(403, 409));
}

/** Creates keywake's own namespace again if it is deleted while keywake runs outside the cluster. */
export class InstallationApi extends ServerApi {
  constructor(client: Client, private readonly systemNamespace: string) {
    super(client);
  }

  override async write(write: Write, permit?: Permit, silence?: number): Promise<unknown> {
    try {
      return await super.write(write, permit, silence);
    } catch (error) {
      if (write.verb !== "create" || write.namespace !== this.systemNamespace || !hasCode(error, 404)) throw error;
      await ensureNamespace(this, this.systemNamespace);
      return await super.write(write, permit, silence);
    }
  }
}
