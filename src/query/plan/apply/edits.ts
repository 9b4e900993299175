// Compares manifests with the cluster: what an apply would write, what would be refused, and what cannot be predicted.
import { isDeepStrictEqual } from "node:util";
import { type Kind, plainName } from "../../../api/kind.ts";
import {
  CUSTOM_RESOURCE_DEFINITION,
  DATA_KINDS,
  NAMESPACE,
  SERVICE,
  SERVICE_ACCOUNT,
} from "../../../api/kinds/core.ts";
import { workloadKindsOf } from "../../../api/kinds/declared.ts";
import { POD } from "../../../api/kinds/pods.ts";
import { keyOf, type Ref } from "../../../api/ref.ts";
import { GROUP } from "../../../api/resources/resource.ts";
import { serves } from "../../../api/settings.ts";
import { suggestion } from "../../../api/suggest.ts";
import type { Json } from "../../../kube/api.ts";
import { afterApply } from "../../../kube/client_side_apply.ts";
import { hasCode } from "../../../kube/errors.ts";
import { merged } from "../../../kube/merge_patch.ts";
import type { ServerApi } from "../../../kube/server_api.ts";
import { Semaphore } from "../../../semaphore.ts";
import type { DryRun } from "../dry_run.ts";
import { foreignControllerNote, keptByKubectl } from "./blind_spots.ts";
import { issueIn, type Manifest, type ManifestIssue, type Path } from "./manifest.ts";
import { refusalOf } from "./refusals.ts";

/** keywake watches these kinds, but applying one triggers no work. */
const INERT: readonly Kind[] = [POD, SERVICE, CUSTOM_RESOURCE_DEFINITION];

/** A write that the apply makes. */
export interface Edit {
  kind: Kind;
  ref: Ref;
  before?: Json;
  after: Json;
}

export interface Edits {
  edits: Edit[];
  /** The edits of bare Pods, on which no keywake controller acts. */
  pods: Edit[];
  /** The last manifest of each object, by `keyOf`, whether or not it changes the object. */
  manifests: Map<string, Manifest>;
  errors: ManifestIssue[];
  unforeseen: ManifestIssue[];
}

/** `namespace` is for the manifests that name none. */
export async function editsFor(run: DryRun, server: ServerApi, all: Manifest[], namespace: string): Promise<Edits> {
  const { settings, informers } = run.manager;
  const found: Edits = { edits: [], pods: [], manifests: new Map(), errors: [], unforeseen: [] };
  const workloads: Kind[] = workloadKindsOf(settings);
  const followed = [...informers.all().map(({ kind }) => kind), ...workloads, ...DATA_KINDS]
    .filter((kind) => !INERT.includes(kind));
  const served = new Map<string, Promise<Kind[]>>();
  const turns = new Semaphore(settings.concurrency);

  async function look(manifest: Manifest) {
    const { apiVersion, name } = manifest;
    if (!served.has(apiVersion)) served.set(apiVersion, server.kindsIn(apiVersion));
    const kinds = await served.get(apiVersion) ?? [];
    const plain = kinds.find(({ kind }) => kind === manifest.kind);
    const own = plain && followed.find((kind) => kind.group === plain.group && plainName(kind) === plain.kind);
    const ref = {
      kind: own?.kind ?? manifest.kind,
      namespace: plain?.namespaced === false ? "" : manifest.namespace ?? namespace,
      name,
    };
    const isServed = ref.namespace === "" || serves(settings, ref.namespace);
    // Read through the dry run, or the manifest would undo the baseline that the dry run has just written.
    const [api, kind] = own && isServed && isReadable(own) ? [run.api, own] : [server, plain];
    const matters = kind && (own || isPod(kind) || !isKubernetes(kind.group));
    const live = matters &&
      await turns.run(1, () =>
        api.get(kind, ref.namespace, name, { whole: true }).catch((error) => {
          if (!hasCode(error, 403)) throw error;
          run.api.unread.delete(keyOf(ref));
          return "forbidden" as const;
        }));
    return { manifest, kinds, plain, own, ref, isServed, matters, live: live as Json | "forbidden" | undefined };
  }

  /** An optional kind has a version only once its cache has asked for one. */
  const isReadable = (kind: Kind) => kind.version !== undefined || informers.holding(kind).some((it) => it.available);

  for (const { manifest, kinds, plain, own, ref, isServed, matters, live } of await Promise.all(all.map(look))) {
    const say = (list: ManifestIssue[], message: string, path?: Path) =>
      list.push(issueIn(manifest, ref, message, path));
    if (plain === undefined) {
      const message = `The cluster serves no ${manifest.kind} in ${manifest.apiVersion}`;
      const fix = suggestion(manifest.kind, kinds.map(({ kind }) => kind), "check apiVersion and kind");
      // Only a group with a dot can come from a CRD, which the same apply may bring.
      if (!/\..*\//.test(manifest.apiVersion)) say(found.errors, `${message}; ${fix}`, ["kind"]);
      else say(found.unforeseen, `${message}, so what it would do is not known; install its CRD first`, ["kind"]);
      continue;
    }
    if (!matters) continue;
    const earlier = found.manifests.get(keyOf(ref));
    if (earlier && earlier.apiVersion === manifest.apiVersion) {
      if (isDeepStrictEqual(earlier.body, manifest.body)) continue;
      const where = `${earlier.file}:${earlier.lineOf([])}`;
      say(
        found.unforeseen,
        `${where} has it too, and differs. kubectl applies both in turn; keep one, or render a patch`,
      );
      found.edits = found.edits.filter((edit) => keyOf(edit.ref) !== keyOf(ref));
    }
    found.manifests.set(keyOf(ref), manifest);
    if (live === "forbidden") {
      const plural = [plain.plural, plain.group].filter(Boolean).join(".");
      say(found.unforeseen, `You may not get ${plural}, so the plan cannot tell whether it changes`);
      continue;
    }

    const after = afterApply(live, manifest.body, isKubernetes(plain.group));
    const edit = { kind: own ?? plain, ref, before: live, after: own === NAMESPACE ? named(after, ref.name) : after };
    const refusal = own && refusalOf(edit, manifest);
    if (refusal) {
      say(found.errors, ...refusal);
      continue;
    }
    const kept = live && own && keptByKubectl(live, manifest.body);
    if (kept) say(found.unforeseen, kept);
    if (live && isSame(live, after)) continue;
    const isOthers = !isKubernetes(plain.group) && plain.group !== GROUP && !workloads.includes(edit.kind);
    if (isOthers && !(own && isDeepStrictEqual(live?.spec, after.spec))) {
      say(found.unforeseen, await foreignControllerNote(run.manager, edit));
    }
    if (isPod(plain)) found.pods.push(edit);
    else if (own && isServed) found.edits.push(edit);
    else if (own) {
      say(found.unforeseen, `It changes, but keywake does not serve ${ref.namespace}, so it is not planned for`);
    }
  }
  return { ...found, edits: [...impliedBy(found, run), ...found.edits].sort(namespacesFirst) };
}

/** The namespaces that the manifests need and lack, and the ServiceAccount that Kubernetes puts in each new one. */
function impliedBy({ edits, manifests, unforeseen }: Edits, { manager: { informers } }: DryRun): Edit[] {
  const implied: Edit[] = [];
  const created = new Set(edits.filter(({ kind, before }) => kind === NAMESPACE && !before).map(({ ref }) => ref.name));
  const namespaces = informers.of(NAMESPACE);
  for (const { ref, ref: { namespace: name } } of edits) {
    const manifest = manifests.get(keyOf(ref));
    if (!manifest || !name || created.has(name) || !namespaces.inScope(name) || namespaces.get("", name)) continue;
    const message =
      `The namespace ${name} does not exist. The plan takes it to be created, with no labels; kubectl would fail`;
    unforeseen.push(issueIn(manifest, ref, message, ["metadata", "namespace"]));
    implied.push({ kind: NAMESPACE, ref: { kind: NAMESPACE.kind, namespace: "", name }, after: named({}, name) });
    created.add(name);
  }
  const accounts = [...created].map((namespace) => ({ kind: SERVICE_ACCOUNT.kind, namespace, name: "default" }))
    .filter((ref) => !manifests.has(keyOf(ref)));
  return [...implied, ...accounts.map((ref) => ({ kind: SERVICE_ACCOUNT, ref, after: {} }))];
}

function namespacesFirst(a: Edit, b: Edit): number {
  return Number(b.kind === NAMESPACE) - Number(a.kind === NAMESPACE);
}

/** The API server gives every namespace this label, and selectors use it. */
function named(namespace: Json, name: string): Json {
  return merged(namespace, { metadata: { labels: { "kubernetes.io/metadata.name": name } } });
}

function isPod({ group, kind }: Kind): boolean {
  return group === POD.group && kind === POD.kind;
}

function isKubernetes(group: string): boolean {
  return !group.includes(".") || group.endsWith(".k8s.io");
}

/** Compares two objects. Empty annotations equal absent ones. */
function isSame(...versions: [Json, Json]): boolean {
  const [a, b] = versions.map((each) => merged(each, { metadata: { annotations: {} } }));
  return isDeepStrictEqual(a, b);
}
