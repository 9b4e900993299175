// Proves that a configuration's backups restore, with one RestoreSession at a time into scratch space.
import { formatDuration } from "../../api/duration.ts";
import { refTo } from "../../api/ref.ts";
import {
  BACKUP_CONFIGURATION,
  type BackupConfiguration,
  type Proof,
} from "../../api/resources/backup_configuration.ts";
import { RESTORE_SESSION, type RestoreSession } from "../../api/resources/restore_session.ts";
import type { Schedule } from "../../api/schedule.ts";
import { createWrite } from "../../kube/api.ts";
import { settingsIn } from "../../model/backup/job.ts";
import { dumpIn, GENERATION_ANNOTATION, nameFor } from "../../model/backup/names.ts";
import { isOwnedBy, ownedBy } from "../../model/ownership.ts";
import { conditionOf } from "../../model/status.ts";
import { blocked, type Condition, noted, pending } from "../../runtime/result.ts";
import { sourceOf } from "./choose.ts";
import { inTurn, isFinished, savedBy, sessionsOf } from "./observed.ts";
import type { SessionContext } from "./repository_state.ts";
import { retryAnnotations, retryTime } from "./retry.ts";

export function drillsOf(configuration: BackupConfiguration, restores: RestoreSession[]): RestoreSession[] {
  return inTurn(restores.filter((restore) => isOwnedBy(restore, configuration)));
}

interface Drilled {
  fields: Pick<BackupConfiguration["status"], "drills" | "lastProvenRestoreTime">;
  condition: Condition;
}

/** `claims` is absent while the target cannot be read; what was proven then stands. */
export function decideDrills(
  configuration: BackupConfiguration,
  schedule: Schedule,
  claims: string[] | undefined,
  context: SessionContext,
  mayStart: boolean,
): Drilled {
  const { result, repo } = context;
  const { metadata, status } = configuration;
  const sessions = drillsOf(configuration, context.restores);
  const finished = Map.groupBy(sessions.filter(isFinished), ({ spec }) => spec ? sourceOf(spec) : "");
  const stored = new Map(status.drills?.map((proof) => [proof.claim, proof]));
  const saved = new Set(sessionsOf(context, metadata.name).flatMap(savedBy).map(({ claim }) => claim));
  const volumes = (claims ?? [...stored.keys()])
    .filter((claim) => saved.has(claim) || stored.has(claim) || finished.has(claim) || repo?.spec.readOnly)
    .map((claim) => {
      const last = finished.get(claim)?.at(-1);
      const proof = proofBy(claim, finished.get(claim)?.findLast(({ status }) => status.phase === "Succeeded"));
      return { claim, last, proof: proof && proof.time > (stored.get(claim)?.time ?? "") ? proof : stored.get(claim) };
    });

  // Each claim keeps its last session, and a proof is stored before its session is deleted.
  if (claims && volumes.every(({ claim, proof }) => proof === stored.get(claim))) {
    const kept = new Set(volumes.map(({ last }) => last));
    for (const session of sessions) {
      if (isFinished(session) && !kept.has(session)) result.delete(RESTORE_SESSION, session, "a later drill has ended");
    }
  }

  const dueTime = ({ last, proof }: typeof volumes[number]) => {
    if (last?.status.phase !== "Failed") return proof ? schedule(Date.parse(proof.time)) : 0;
    if (last.metadata.annotations[GENERATION_ANNOTATION] !== String(metadata.generation)) return 0;
    return Math.min(retryTime(last), schedule(Date.parse(last.status.completionTime ?? result.time)));
  };
  const [next] = volumes.toSorted((a, b) => dueTime(a) - dueTime(b));
  if (next && mayStart && sessions.every(isFinished) && result.reached(dueTime(next)) && !repo?.needsGap()) {
    const { claim, last, proof } = next;
    const name = nameFor(metadata.name, "drill", metadata.uid, claim, last?.metadata.uid, proof?.time);
    const annotations = last && dueTime(next) === retryTime(last) ? retryAnnotations(last) : {};
    const object = refTo(BACKUP_CONFIGURATION.kind, configuration);
    result.create(drillWrite(configuration, name, claim, annotations), "a drill is due", object);
  }

  const drills = volumes.flatMap(({ proof }) => proof ?? []);
  const oldest = drills.length === volumes.length ? drills.map(({ time }) => time).sort()[0] : undefined;
  const failed = volumes.find(({ last }) => last?.status.phase === "Failed")?.last;
  return {
    fields: { drills: drills.length > 0 ? drills : undefined, lastProvenRestoreTime: oldest },
    condition: failed
      ? blocked("DrillFailed", failureOf(failed))
      : oldest
      ? noted("Proven", `Each backed-up volume was restored at ${oldest} or later`)
      : pending("NotProven", "The first drill follows the first backup, and has yet to succeed"),
  };
}

function proofBy(claim: string, session: RestoreSession | undefined): Proof | undefined {
  const { completionTime: time, snapshot } = session?.status ?? {};
  return time && snapshot ? { claim, time, snapshot } : undefined;
}

function failureOf(session: RestoreSession): string {
  const { reason, message } = conditionOf(session) ?? {};
  return `RestoreSession ${session.metadata.name} failed; delete it to drill again. ${reason}: ${message}`;
}

function drillWrite(configuration: BackupConfiguration, name: string, claim: string, more: Record<string, string>) {
  const { metadata: { namespace, generation }, spec } = configuration;
  const { schedule: _, allowOtherOwners, ...scratch } = spec?.drill ?? {};
  const body = {
    metadata: {
      annotations: { ...more, [GENERATION_ANNOTATION]: String(generation) },
      ownerReferences: ownedBy(BACKUP_CONFIGURATION, configuration),
    },
    spec: {
      repository: spec?.repository,
      source: dumpIn(claim) ? { dump: dumpIn(claim) } : { name: claim },
      scratch,
      allowOtherOwners,
      timeout: spec && formatDuration(spec.timeout),
      ...settingsIn(spec),
    },
  };
  return { ...createWrite(RESTORE_SESSION, { namespace, name }, body), mayExist: true };
}
