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
import { dumpIn, GENERATION_ANNOTATION, hashOf, INPUTS_ANNOTATION, nameFor } from "../../model/backup/names.ts";
import { isOwnedBy, ownedBy } from "../../model/ownership.ts";
import { conditionOf } from "../../model/status.ts";
import { blocked, type Condition, noted, pending } from "../../runtime/result.ts";
import { sourceOf } from "./choose.ts";
import { inTurn, isFinished, savedBy, sessionsOf } from "./observed.ts";
import type { SessionContext } from "./repository_state.ts";
import { retryAnnotations, retryTime } from "./retry.ts";

/** The longest failure message. The status must have room for one for each of 500 PVCs. */
const LONGEST_FAILURE = 1000;

function drillsOf(configuration: BackupConfiguration, restores: RestoreSession[]): RestoreSession[] {
  return inTurn(restores.filter((restore) => isOwnedBy(restore, configuration)));
}

interface Drilled {
  fields: Pick<BackupConfiguration["status"], "drills" | "lastProvenRestoreTime">;
  condition: Condition;
}

/** `claims` is absent while the target cannot be read; the stored proofs are then kept. */
export function decideDrills(
  configuration: BackupConfiguration,
  schedule: Schedule,
  claims: string[] | undefined,
  context: SessionContext,
  mayStart: boolean,
): Drilled {
  const { result, repo } = context;
  const { metadata, status } = configuration;
  const inputs = inputsOf(configuration, context);
  const sessions = drillsOf(configuration, context.restores);
  const relevant = sessions.filter((each) =>
    isFinished(each) && each.metadata.annotations[INPUTS_ANNOTATION] === inputs
  );
  const finished = Map.groupBy(relevant, ({ spec }) => spec ? sourceOf(spec) : "");
  const stored = new Map(status.drills?.filter((each) => each.inputs === inputs).map((proof) => [proof.claim, proof]));
  const backups = sessionsOf(context, metadata.name).filter(({ status }) => status.repository === context.name);
  const saved = new Set(backups.flatMap(savedBy).map(({ claim }) => claim));
  const volumes = (claims ?? [...stored.keys()])
    .filter((claim) => saved.has(claim) || stored.has(claim) || repo?.spec.readOnly)
    .map((claim) => {
      const last = finished.get(claim)?.at(-1);
      const proof = after(last, stored.get(claim) ?? { claim, inputs });
      return { claim, last, proof, due: dueTime(configuration, schedule, proof, last, result.time) };
    });

  // Keep each PVC's last session. Older ones are deleted only once the last one's result is in the status.
  if (claims && volumes.every(({ claim, proof }) => proof === stored.get(claim))) {
    const kept = new Set(volumes.map(({ last }) => last));
    for (const session of sessions) {
      if (isFinished(session) && !kept.has(session)) result.delete(RESTORE_SESSION, session, "a later drill counts");
    }
  }

  const [next] = volumes.toSorted((a, b) => a.due - b.due);
  if (next && mayStart && sessions.every(isFinished) && result.reached(next.due) && !repo?.needsGap()) {
    const { claim, last, proof } = next;
    const name = nameFor(metadata.name, "drill", metadata.uid, last?.metadata.uid, claim, inputs, proof.time);
    const annotations = {
      ...last && next.due === retryTime(last) && retryAnnotations(last),
      [INPUTS_ANNOTATION]: inputs,
      [GENERATION_ANNOTATION]: String(metadata.generation),
    };
    const object = refTo(BACKUP_CONFIGURATION.kind, configuration);
    result.create(drillWrite(configuration, name, claim, annotations), "a drill is due", object);
  }

  const drills = volumes.map(({ proof }) => proof);
  const oldest = drills.map(({ time = "" }) => time).sort()[0] || undefined;
  const [failure] = drills.flatMap(({ failure }) => failure ?? []);
  return {
    fields: { drills: drills.length > 0 ? drills : undefined, lastProvenRestoreTime: oldest },
    condition: failure
      ? blocked("DrillFailed", failure)
      : oldest
      ? noted("Proven", `Each backed-up volume was restored at ${oldest} or later`)
      : pending("NotProven", "The first drill follows the first backup, and has yet to succeed"),
  };
}

/** When a claim is to be drilled next, after the `last` session for it. */
function dueTime(
  { metadata }: BackupConfiguration,
  schedule: Schedule,
  { time, failure }: Proof,
  last: RestoreSession | undefined,
  now: string,
): number {
  if (last?.status.phase !== "Failed") return time && !failure ? schedule(Date.parse(time)) : 0;
  if (last.metadata.annotations[GENERATION_ANNOTATION] !== String(metadata.generation)) return 0;
  return Math.min(retryTime(last), schedule(Date.parse(last.status.completionTime ?? now)));
}

/** A hash of what a drill tests. A proof is void once the repository, the dump or the check changes. */
function inputsOf({ spec }: BackupConfiguration, { repository }: SessionContext): string {
  return hashOf(repository?.status.id, spec?.dump, spec?.exclude, { ...spec?.drill, schedule: undefined });
}

/** The proof, updated with this session's result. A failure stays until a later drill succeeds. */
function after(session: RestoreSession | undefined, proof: Proof): Proof {
  const { phase, completionTime: time = "", snapshot } = session?.status ?? {};
  if (session === undefined || time <= (proof.time ?? "")) return proof;
  if (phase === "Succeeded") return { claim: proof.claim, inputs: proof.inputs, time, snapshot };
  const failure = failureOf(session);
  return failure === proof.failure ? proof : { ...proof, failure };
}

function failureOf(session: RestoreSession): string {
  const { reason, message } = conditionOf(session) ?? {};
  return `RestoreSession ${session.metadata.name} failed; delete it to drill again. ${reason}: ${message}`.slice(
    0,
    LONGEST_FAILURE,
  );
}

function drillWrite(
  configuration: BackupConfiguration,
  name: string,
  claim: string,
  annotations: Record<string, string>,
) {
  const { metadata: { namespace }, spec } = configuration;
  const { schedule: _, allowOtherOwners, ...scratch } = spec?.drill ?? {};
  const body = {
    metadata: {
      annotations,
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
