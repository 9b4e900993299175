import { SECRET } from "../../api/kinds/core.ts";
import { refTo } from "../../api/ref.ts";
import { REPOSITORY, type Repository, type RepositoryStatus } from "../../api/resources/repository.ts";
import { asReported, invalidSpec, type WantedCondition } from "../../model/status.ts";
import { blocked, type Condition, noted, pending } from "../../runtime/result.ts";
import type { Plan } from "./plan.ts";
import type { Store } from "./store.ts";
import type { Tasks } from "./tasks.ts";

const ROTATED = { type: "Normal", reason: "Rotated", message: "No earlier password opens it any more" } as const;

export function reportInvalid(repository: Repository, fields: RepositoryStatus, plan: Plan): void {
  const object = refTo(REPOSITORY.kind, repository);
  const condition = invalidSpec(repository);
  plan.status(REPOSITORY, repository, { phase: "Invalid", condition, fields });
  plan.conditions.push({ object, ...condition, warn: object });
}

export function reportRepository(store: Store, tasks: Tasks, plan: Plan): void {
  const { repository, status, spec, site: { namespace } } = store;
  const object = refTo(REPOSITORY.kind, repository);
  const [phase, condition] = standing(store, tasks);
  // Until it is stored, a kill could still undo it.
  const stored = repository.status.verified === store.input && repository.status.task?.task !== "retire";
  plan.conditions.push({
    object,
    source: { kind: SECRET.kind, namespace, name: spec.secretRef.name },
    ...condition.state === "Current" && !stored
      ? pending("Recording", "Its status is yet to be written")
      : asReported(condition),
    warn: condition.state === "Blocked" ? object : undefined,
  });

  const upkeep = status.failures?.find(({ task }) => task === "tidy" || task === "check");
  const trouble = upkeep && blocked(upkeep.reason, upkeep.message);
  if (trouble) plan.conditions.push({ object, ...trouble, warn: object, advisory: "unhealthy" });
  const maintained: WantedCondition = upkeep
    ? { type: "Maintained", status: "False", reason: upkeep.reason, message: `${upkeep.task}: ${upkeep.message}` }
    : { type: "Maintained", status: "True", reason: "Maintained", message: "" };
  const damaged = condition.state === "Current" && status.intact === false;
  plan.status(REPOSITORY, repository, {
    phase: damaged ? "Damaged" : phase,
    condition: damaged ? blocked("Damaged", "restic check found errors; the condition Maintained has them") : condition,
    fields: status,
    others: [maintained],
  }, repository.status.phase === "Rotating" && condition.state === "Current" ? ROTATED : undefined);
}

/** Whether the repository has taken in its Secret: the password opens it, and no earlier one does. */
function standing(store: Store, tasks: Tasks): [string, Condition] {
  const { opened, passwords: { problem, slots, wanted, working }, site } = store;
  if (problem) return ["Blocked", problem];
  if (opened && slots.size === 1) return ["Ready", noted("Ready", "The Secret's password opens it")];
  const failure = store.failureOf(opened ? "retire" : "open");
  // A retry in progress keeps the failure in view.
  if (failure) return ["Blocked", blocked(failure.reason, failure.message)];
  if (tasks.progress?.state === "Blocked") return ["Blocked", tasks.progress];
  const detail = tasks.progress ? `. ${tasks.progress.message}` : "";
  if (!opened) {
    return working === undefined || wanted === working
      ? ["Opening", pending("Opening", `keywake tries the Secret on it${detail}`)]
      : ["Rotating", pending("AddingKey", `keywake adds a key for the new password${detail}`)];
  }
  const other = store.dependent?.site;
  if (other === undefined) return ["Rotating", pending("RemovingKey", `keywake removes the old key${detail}`)];
  const who = other.namespace === site.namespace ? other.name : `${other.namespace}/${other.name}`;
  const message = `The old key stays while Repository ${who} at this location uses it; change its password too`;
  return ["Rotating", pending("OldPasswordInUse", message)];
}
