// One pass over the cluster, with get and list alone. No value outlives the object that it came in.
import type { Kind } from "../../api/kind.ts";
import { DATA_KINDS, SECRET } from "../../api/kinds/core.ts";
import { workloadKindsOf } from "../../api/kinds/declared.ts";
import { CRON_JOB } from "../../api/kinds/jobs.ts";
import { POD } from "../../api/kinds/pods.ts";
import { describe, keyOf, refOf } from "../../api/ref.ts";
import { serves, type Settings } from "../../api/settings.ts";
import { listSome } from "../../api/text.ts";
import { UserError } from "../../errors.ts";
import type { Api } from "../../kube/api.ts";
import { invalidNamespace, namespaceRefusal } from "../../model/permission.ts";
import { Certificates } from "./certificates.ts";
import { type Content, contentOf, lastWrite } from "./content.ts";
import { compareCopies } from "./copies.ts";
import { Inventory } from "./inventory.ts";
import { isBookkeeping } from "./keepers.ts";
import { Lister, type Scope } from "./lister.ts";
import type { MayPull } from "./pulls.ts";
import { missingKeys, missingObject, notRestarted, stalePods } from "./reader_findings.ts";
import { type Reader, Readers } from "./readers.ts";
import { findRestarters, Restarters, type SettingsReader } from "./restarters.ts";
import { type Age, type Audit, COMPARISONS, type Finding, FINDING_TYPES, timestampOf } from "./schema.ts";

export interface AuditOptions {
  api: Api;
  scope: Scope;
  settings: SettingsReader;
  /** In epoch milliseconds, and milliseconds from then. */
  now: number;
  within: number;
  /** `step` of `steps` kinds are done, and `count` objects of the next. */
  onProgress?(step: number, steps: number, plural: string, count: number): void;
}

export async function audit({ api, scope, settings, now, within, onProgress }: AuditOptions): Promise<Audit> {
  let report = (_count: number) => onProgress?.(0, 1, "namespaces", 0);
  report(0);
  const lister = new Lister(api, scope, (count) => report(count));
  await lister.readNamespaces();
  const search = await findRestarters(api, settings, now, scope.namespaces);
  const keywakes = search.found.filter(({ tool }) => tool === "keywake").map((each) => each.settings);
  const declared = [...keywakes, settings.ofKeywake()].flatMap(({ workloadKinds = [] }) => workloadKinds);
  const workloadKinds = [...new Map(declared.map((kind) => [kind.kind, kind])).values()];

  const kinds: Kind[] = [...workloadKindsOf({ workloadKinds }), CRON_JOB, POD, ...DATA_KINDS];
  const begin = (kind: Kind) => {
    report = (count) => onProgress?.(kinds.indexOf(kind), kinds.length, kind.plural, count);
    report(0);
    return kind;
  };
  const readers = new Readers(lister, new Restarters(search, settings.ofKeywake(), lister.namespaces), workloadKinds);
  for (const kind of workloadKindsOf({ workloadKinds })) {
    begin(kind);
    await readers.readWorkloads(kind);
  }
  begin(CRON_JOB);
  await readers.readCronJobs();
  begin(POD);
  await readers.readPods();

  const judge = new Judge(readers.byObject(), new Certificates(now, within));
  for (const kind of DATA_KINDS) {
    await lister.list(begin(kind), FINDING_TYPES, (raw) => judge.add(contentOf(kind, raw)));
  }
  if (!DATA_KINDS.some(({ kind, plural }) => lister.isComplete(kind) || lister.read[plural])) {
    const causes = lister.notChecked.slice(-DATA_KINDS.length).map(({ message }) => message).join("; ");
    const advice = scope.namespaces ? "" : "; with rights in one namespace, add -n NAMESPACE";
    throw new UserError(`Nothing can be audited (${causes})${advice}`);
  }

  const compares = scope.namespaces?.length !== 1;
  const mayPull = pullRule(lister, keywakes.length > 0 ? keywakes : [settings.ofKeywake()]);
  const findings = [...judge.finish(lister), ...compares ? compareCopies(judge.inventory.held, mayPull) : []];
  return {
    at: timestampOf(Math.floor(now / 1000)),
    namespaces: scope.namespaces,
    checks: FINDING_TYPES.filter((type) => compares || !COMPARISONS.includes(type)),
    read: lister.read,
    restarters: search.found.map(({ tool, namespace }) => `${tool} in ${namespace}`),
    findings: findings.sort(byUrgency),
    notChecked: lister.notChecked,
    ages: judge.ages.sort((a, b) =>
      (a.writtenAt ?? "") < (b.writtenAt ?? "") ? -1 : Number(a.writtenAt !== b.writtenAt)
    ),
  };
}

/** Judges each Secret and ConfigMap as it arrives. */
class Judge {
  readonly inventory = new Inventory();
  readonly ages: Age[] = [];
  readonly #findings: Finding[] = [];
  readonly #undated: string[] = [];
  readonly #doubtful = new Set<string>();

  /** An object leaves `awaited` when it arrives, so those that stay were not found. */
  constructor(private readonly awaited: Map<string, Reader[]>, private readonly certificates: Certificates) {}

  add(content: Content): void {
    const readers = this.awaited.get(keyOf(content.ref)) ?? [];
    this.awaited.delete(keyOf(content.ref));
    if (readers.length > 0) this.#judgeReaders(content, readers);
    if (isBookkeeping(content)) return;
    const digests = content.keys.map((key) => {
      const value = content.valueOf(key);
      const digest = this.inventory.digest(value);
      this.certificates.add(content, key, value, digest, readers);
      return digest;
    });
    this.inventory.add(content, digests);
  }

  finish(lister: Lister): Finding[] {
    const missing = [...this.awaited].flatMap(([key, readers]) => {
      const object = refOf(key);
      return lister.isComplete(object.kind, object.namespace)
        ? readers.flatMap((each) => missingObject(each, object))
        : [];
    });
    if (this.#undated.length > 0) {
      const message = `the last write to ${listSome(this.#undated)}: there are no managedFields to date it`;
      lister.notChecked.push({ affects: ["possibly-stale"], message });
    }
    if (this.#doubtful.size > 0) {
      const message = `the restarts that ${listSome([...this.#doubtful])} asked for: ` +
        "it cannot be seen whether a keywake or Reloader runs";
      lister.notChecked.push({ affects: ["not-restarted"], message });
    }
    return [...this.#findings, ...missing, ...this.certificates.findings()];
  }

  #judgeReaders(content: Content, readers: Reader[]): void {
    const { ref, keys } = content;
    const write = lastWrite(content, keys);
    if (write === undefined) this.#undated.push(describe(ref));
    if (ref.kind === SECRET.kind) {
      const writtenAt = write && timestampOf(write.at);
      this.ages.push({ ...ref, writtenAt, manager: write?.manager, readers: readers.length });
    }
    for (const reader of readers) {
      this.#findings.push(...missingKeys(reader, content), ...stalePods(reader, content));
      const finding = notRestarted(reader, content);
      if (finding === "unknown") this.#doubtful.add(describe(reader.ref));
      else if (finding) this.#findings.push(finding);
    }
  }
}

function pullRule({ namespaces }: Lister, keywakes: Settings[]): MayPull {
  return (from, to) =>
    keywakes.some((settings) => {
      const target = namespaces.get(to);
      const refusal = target && (invalidNamespace(target) ?? namespaceRefusal(settings, target, from, false));
      return serves(settings, from) && serves(settings, to) && !refusal;
    });
}

/** By type. Within one, the certificate that ends first, Secrets before ConfigMaps, and then the widest. */
function byUrgency(a: Finding, b: Finding): number {
  const isSecret = ({ objects }: Finding) => Number(objects[0]?.kind === SECRET.kind);
  return FINDING_TYPES.indexOf(a.type) - FINDING_TYPES.indexOf(b.type) ||
    (a.type === "expiring" ? Date.parse(a.at ?? "") - Date.parse(b.at ?? "") : 0) ||
    isSecret(b) - isSecret(a) || b.objects.length - a.objects.length;
}
