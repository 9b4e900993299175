// Audits the cluster in one pass, using only get and list. A value is dropped as soon as its object has been checked.
import type { Kind } from "../../api/kind.ts";
import { DATA_KINDS, SECRET } from "../../api/kinds/core.ts";
import { workloadKindsOf } from "../../api/kinds/declared.ts";
import { CRON_JOB } from "../../api/kinds/jobs.ts";
import { POD } from "../../api/kinds/pods.ts";
import { serves, type Settings } from "../../api/settings.ts";
import { UserError } from "../../errors.ts";
import { collectGarbage } from "../../garbage.ts";
import type { Api } from "../../kube/api.ts";
import { invalidNamespace, namespaceRefusal } from "../../model/permission.ts";
import { Certificates } from "./certificates.ts";
import { contentOf } from "./content.ts";
import { compareCopies } from "./copies.ts";
import { Judge } from "./judge.ts";
import { Lister, type Scope } from "./lister.ts";
import type { MayPull } from "./pulls.ts";
import { Readers } from "./readers.ts";
import { findRestarters, Restarters, type SettingsReader } from "./restarters.ts";
import { type Audit, COMPARISONS, type Finding, FINDING_TYPES, timestampAt } from "./schema.ts";

const COLLECT_EVERY = 4000;

export interface AuditOptions {
  api: Api;
  scope: Scope;
  settings: SettingsReader;
  /** `now` is in epoch milliseconds. A certificate is reported if it expires `within` this many more. */
  now: number;
  within: number;
  /** `step` of `steps` kinds are done, and `count` objects of the next. */
  onProgress?(step: number, steps: number, plural: string, count: number): void;
}

export async function audit(options: AuditOptions): Promise<Audit> {
  const result = await readCluster(options);
  collectGarbage();
  return result;
}

async function readCluster({ api, scope, settings, now, within, onProgress }: AuditOptions): Promise<Audit> {
  let report = (_count: number) => onProgress?.(0, 1, "namespaces", 0);
  report(0);
  const lister = new Lister(api, scope, (count) => {
    // V8 would let garbage grow by 60% of what is kept, and knows nothing of the native memory behind each digest.
    if (count % COLLECT_EVERY === 0) collectGarbage();
    report(count);
  });
  await lister.readNamespaces();
  const search = await findRestarters(api, settings, now, scope.namespaces);
  const keywakes = search.found.filter(({ tool }) => tool === "keywake").map((each) => each.settings);
  const declared = [...keywakes, settings.ofKeywake()].flatMap(({ workloadKinds = [] }) => workloadKinds);
  const workloadKinds = [...new Map(declared.map((kind) => [kind.kind, kind])).values()];

  const kinds: Kind[] = [...workloadKindsOf({ workloadKinds }), CRON_JOB, POD, ...DATA_KINDS];
  const begin = <K extends Kind>(kind: K) => {
    report = (count) => onProgress?.(kinds.indexOf(kind), kinds.length, kind.plural, count);
    report(0);
    return kind;
  };
  const readers = new Readers(lister, new Restarters(search, settings.ofKeywake(), lister.namespaces), workloadKinds);
  for (const kind of workloadKindsOf({ workloadKinds })) await readers.readWorkloads(begin(kind));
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
    const grant = lister.grant ? `. An administrator can run this, which lets you read Secrets: ${lister.grant}` : "";
    throw new UserError(`Nothing can be audited (${causes})${advice}${grant}`);
  }

  lister.doubtEmptyNamespaces();
  collectGarbage();
  const compares = scope.namespaces?.length !== 1;
  const mayPull = pullRule(lister, keywakes.length > 0 ? keywakes : [settings.ofKeywake()]);
  const findings = [...judge.finish(lister), ...compares ? compareCopies(judge.inventory.held, mayPull) : []];
  return {
    at: timestampAt(Math.floor(now / 1000)),
    namespaces: scope.namespaces,
    checks: FINDING_TYPES.filter((type) => compares || !COMPARISONS.includes(type)),
    read: lister.read,
    restarters: search.found.map(({ tool, namespace }) => `${tool} in ${namespace}`),
    findings: findings.sort(byUrgency),
    notChecked: lister.notChecked,
    grant: lister.grant,
    ages: judge.ages.sort((a, b) =>
      (a.writtenAt ?? "") < (b.writtenAt ?? "") ? -1 : Number(a.writtenAt !== b.writtenAt)
    ),
  };
}

function pullRule({ namespaces }: Lister, keywakes: Settings[]): MayPull {
  return (from, to) =>
    keywakes.some((settings) => {
      const target = namespaces.get(to);
      const refusal = target && (invalidNamespace(target) ?? namespaceRefusal(settings, target, from, false));
      return serves(settings, from) && serves(settings, to) && !refusal;
    });
}

/** Sorts by type. Within a type: the earliest expiry, then Secrets before ConfigMaps, then the most objects. */
function byUrgency(a: Finding, b: Finding): number {
  const isSecret = ({ objects }: Finding) => Number(objects[0]?.kind === SECRET.kind);
  return FINDING_TYPES.indexOf(a.type) - FINDING_TYPES.indexOf(b.type) ||
    (a.type === "expiring" ? Date.parse(a.at ?? "") - Date.parse(b.at ?? "") : 0) ||
    isSecret(b) - isSecret(a) || b.objects.length - a.objects.length;
}
