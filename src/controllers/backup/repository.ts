import { SECRET } from "../../api/kinds/core.ts";
import { refTo } from "../../api/ref.ts";
import { REPOSITORY, type Repository, type RepositoryStatus } from "../../api/resources/repository.ts";
import { asReported, invalidSpec, type WantedCondition } from "../../model/status.ts";
import { blocked, type Condition, noted, pending } from "../../runtime/result.ts";
import type { RepositoryState } from "./repository_state.ts";
import type { ResultBuilder } from "./result_builder.ts";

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
  if (trouble) result.conditions.push({ object, ...trouble, warn: object, advisory: "unhealthy" });
  const maintained: WantedCondition = upkeep
    ? { type: "Maintained", status: "False", reason: upkeep.reason, message: `${upkeep.task}: ${upkeep.message}` }
    : { type: "Maintained", status: "True", reason: "Maintained", message: "" };
  const damaged = condition.state === "Current" && status.intact === false;
  result.status(REPOSITORY, repository, {
    phase: damaged ? "Damaged" : phase,
    condition: damaged ? blocked("Damaged", "restic check found errors; the condition Maintained has them") : condition,
    fields: status,
    others: [maintained],
  }, repository.status.phase === "Rotating" && condition.state === "Current" ? ROTATED : undefined);
}

/** The phase and condition. Ready means that the Secret's password opens the repository, and no earlier one does. */
function passwordState(repo: RepositoryState): [string, Condition] {
  const { opened, passwords: { error, slots, wanted, working }, context, taskCondition } = repo;
  if (error) return ["Blocked", error];
  if (opened && slots.size === 1) return ["Ready", noted("Ready", "The Secret's password opens it")];
  const failure = repo.failureOf(opened ? "retire" : "open");
  // A retry in progress keeps the failure in view.
  if (failure) return ["Blocked", blocked(failure.reason, failure.message)];
  if (taskCondition?.state === "Blocked") return ["Blocked", taskCondition];
  const detail = taskCondition ? `. ${taskCondition.message}` : "";
  if (!opened) {
    return working === undefined || wanted === working
      ? ["Opening", pending("Opening", `keywake tries the Secret on it${detail}`)]
      : ["Rotating", pending("AddingKey", `keywake adds a key for the new password${detail}`)];
  }
  const other = repo.dependent?.context;
  if (other === undefined) return ["Rotating", pending("RemovingKey", `keywake removes the old key${detail}`)];
  const who = other.namespace === context.namespace ? other.name : `${other.namespace}/${other.name}`;
  const message = `The old key stays while Repository ${who} at this location uses it; change its password too`;
  return ["Rotating", pending("OldPasswordInUse", message)];
}
