import { SECRET } from "../../api/kinds/core.ts";
import { refTo } from "../../api/ref.ts";
import { REPOSITORY, type Repository, type RepositoryStatus } from "../../api/resources/repository.ts";
import { quote } from "../../api/text.ts";
import { REPAIR_STEPS } from "../../model/backup/explain.ts";
import { asReported, invalidSpec, statusCondition, type WantedCondition } from "../../model/status.ts";
import { blocked, type Condition, noted, pending } from "../../runtime/result.ts";
import { settingsFor } from "./pod_settings.ts";
import type { RepositoryState } from "./repository_state.ts";
import type { ResultBuilder } from "./result_builder.ts";
import { WRITER_MEMORY } from "./series.ts";

const ROTATED = { type: "Normal", reason: "Rotated", message: "No earlier password opens it any more" } as const;

export function reportInvalid(repository: Repository, fields: RepositoryStatus, result: ResultBuilder): void {
  const object = refTo(REPOSITORY.kind, repository);
  const condition = invalidSpec(repository);
  result.status(REPOSITORY, repository, { phase: "Invalid", condition, fields });
  result.conditions.push({ object, ...condition, warn: object });
}

export function reportRepository(repo: RepositoryState): void {
  const { repository, status, spec, context: { namespace, result } } = repo;
  const object = refTo(REPOSITORY.kind, repository);
  const [phase, condition] = passwordState(repo);
  // Until the status is stored, a kill could still undo the rotation.
  const stored = repository.status.verified === repo.input && repository.status.task?.task !== "retire";
  result.conditions.push({
    object,
    source: { kind: SECRET.kind, namespace, name: spec.secretRef.name },
    ...condition.state === "Current" && !stored
      ? pending("Recording", "Its status is yet to be written")
      : asReported(condition),
    warn: condition.state === "Blocked" ? object : undefined,
  });

  const upkeep = status.failures?.find(({ task }) => task === "tidy" || task === "check");
  const trouble = upkeep && blocked(upkeep.reason, upkeep.message);
  const health = status.intact === false ? damageOf(status) : trouble;
  if (health) {
    const warn = health.state === "Blocked" ? object : undefined;
    result.conditions.push({ object, ...health, warn, advisory: "unhealthy" });
  }
  const maintained: WantedCondition = upkeep
    ? { type: "Maintained", status: "False", reason: upkeep.reason, message: `${upkeep.task}: ${upkeep.message}` }
    : { type: "Maintained", status: "True", reason: "Maintained", message: "" };
  const shared = sharing(repo);
  if (shared) result.conditions.push({ object, ...shared, warn: object });
  const damaged = condition.state === "Current" && status.intact === false;
  result.status(REPOSITORY, repository, {
    phase: damaged ? "Damaged" : phase,
    condition: damaged
      ? blocked("Damaged", `The condition Maintained has restic's errors. ${REPAIR_STEPS}`)
      : condition,
    fields: status,
    others: [maintained, ...shared ? [statusCondition("Shared", shared)] : []],
  }, repository.status.phase === "Rotating" && condition.state === "Current" ? ROTATED : undefined);
}

/** Damage does not keep a new password from landing, so it is an advisory in all but a wait for the Repository. */
function damageOf({ task, failures = [] }: RepositoryStatus): Condition {
  if (task?.task === "check") {
    return pending("Damaged", "A check is reading all the data, to see if the damage is gone");
  }
  const failure = failures.find(({ task }) => task === "check") ?? failures.find(({ task }) => task === "tidy");
  if (failure?.reason === "Damaged") return blocked("Damaged", failure.message);
  return blocked("Damaged", `No check has passed since damage was found. ${failure?.message ?? REPAIR_STEPS}`);
}

/** Reports a Repository in another cluster that writes to the same restic repository. */
function sharing({ status, context: { result } }: RepositoryState): Condition | undefined {
  const other = status.otherWriters?.at(-1);
  if (other === undefined || result.reached(Date.parse(other.time) + WRITER_MEMORY)) return undefined;
  const message = `Another cluster writes here too: Repository ${other.uid} backed up ${quote(other.host)} at ` +
    `${other.time}. Neither's retention touches the other's snapshots. If it only restores, give it readOnly: true`;
  return noted("AnotherWriter", message);
}

/** The phase and condition. Ready means that the Secret's password opens the repository, and no earlier one does. */
function passwordState(repo: RepositoryState): [string, Condition] {
  const { opened, passwords: { error, slots, wanted, working }, context, taskCondition } = repo;
  if (error) return ["Blocked", error];
  const settings = settingsFor(context);
  if ("state" in settings && settings.state === "Blocked") return ["Blocked", settings];
  if (opened && repo.spec.readOnly) return ["Ready", noted("ReadOnly", "The Secret's password opens it, for restores")];
  if (opened && slots.size === 1) return ["Ready", noted("Ready", "The Secret's password opens it")];
  const failure = repo.failureOf(opened ? "retire" : "open");
  // Keep reporting the last failure while a retry runs.
  if (failure) return ["Blocked", blocked(failure.reason, failure.message)];
  if (taskCondition?.state === "Blocked") return ["Blocked", taskCondition];
  const detail = taskCondition ? `. ${taskCondition.message}` : "";
  if (!opened) {
    return working === undefined || wanted === working || repo.spec.readOnly
      ? ["Opening", pending("Opening", `keywake tries the Secret on it${detail}`)]
      : ["Rotating", pending("AddingKey", `keywake adds a key for the new password${detail}`)];
  }
  const other = repo.dependent?.context;
  if (other === undefined) return ["Rotating", pending("RemovingKey", `keywake removes the old key${detail}`)];
  const who = other.namespace === context.namespace ? other.name : `${other.namespace}/${other.name}`;
  const message = `The old key stays while Repository ${who} at this location uses it; change its password too`;
  return ["Rotating", pending("OldPasswordInUse", message)];
}
