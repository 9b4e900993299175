// What a caller can do with an object, and what each of those things will cause.
import { formatDuration } from "../../api/duration.ts";
import { describe, type Ref } from "../../api/ref.ts";
import type { Description, SourceDetails } from "../../query/description_schema.ts";
import type { Verb } from "../../rollout/steer.ts";
import type { Access } from "../page_operations.ts";
import type { Api } from "./api.ts";
import { counted } from "./labels.ts";

export interface Offer {
  label: string;
  /** Absent if it does no harm, and so needs no confirmation. */
  confirmation?: { title: string; effects: string[]; warning?: string };
  /** The version of the rotation that it steers. */
  version?: string;
  send(api: Api): Promise<{ text: string; run?: Ref }>;
}

export function offersFor(description: Description, verbs: Access["verbs"]): Offer[] {
  const { object, source, steering } = description;
  const steerings = source && steering && verbs.includes("rollout")
    ? steering.verbs.map((verb) => steer(object, source, verb, steering.version))
    : [];
  return [...steerings, ...verbs.includes("trigger") ? [trigger(object)] : []];
}

function trigger(object: Ref): Offer {
  const sendAs = (text: string) => async (api: Api) => ({ text, run: (await api.trigger(object)).run });
  if (object.kind === "BackupConfiguration") return { label: "Back up now", send: sendAs("A backup is requested:") };
  if (object.kind !== "RotatingSecret") {
    return { label: "Trigger", send: sendAs("Triggered: keywake reads it afresh, and reconciles what depends on it") };
  }
  const effects = [
    "keywake makes a new value, runs its hooks, and restarts the workloads that follow it.",
    "If a rotation is under way, this joins or follows it.",
  ];
  const warning = "If it has a revoke hook, the old value is revoked once the new one has landed.";
  return {
    label: "Rotate now",
    confirmation: { title: `Rotate ${describe(object)}?`, effects, warning },
    send: sendAs("A rotation is requested:"),
  };
}

function steer(object: Ref, source: SourceDetails, verb: Verb, version: string): Offer {
  const label = verb.charAt(0).toUpperCase() + verb.slice(1);
  const title = `${label} revision ${source.rotations[0]?.number} of ${describe(object)}?`;
  return {
    label,
    confirmation: { title, ...CONSEQUENCES[verb](source) },
    version,
    send: async (api) => ({ text: (await api.steer(object, verb, version)).message }),
  };
}

const total = (counts: number[]) => counts.reduce((sum, count) => sum + count, 0);

const CONSEQUENCES: Record<Verb, (source: SourceDetails) => { effects: string[]; warning?: string }> = {
  promote({ copies, stages, staged, held, rotations: [rotation] }) {
    const behind = total(copies.filter(({ holds }) => holds !== "Present").map(({ count }) => count));
    const waiting = total(stages.map(({ counts }) => counts.Pending + counts.Blocked));
    const fault = rotation?.workload
      ? `This rotation has stopped at ${describe(rotation.workload)}. If the value is wrong, every workload gets it.`
      : staged?.phase === "rejected" && "This value was rejected. If it is wrong, every workload gets it.";
    return {
      effects: [
        ...staged && behind > 0
          ? [`Every copy gets this value now; ${counted(behind, "does", "do")} not have it yet.`]
          : [],
        `Every workload that owes a restart for it restarts at once, past slots, windows and the source's hold; ${
          counted(waiting, "is", "are")
        } not current yet.`,
        ...staged ? ["The last good value is not kept, so this cannot be aborted or rolled back."] : [],
      ],
      warning: [fault, held && "The source is on hold, and this overrides that."].filter(Boolean).join(" "),
    };
  },

  abort({ copies }) {
    const moved = total(copies.filter(({ holds }) => holds !== "LastGood").map(({ count }) => count));
    return {
      effects: [
        moved > 0
          ? `The copies go back to the last good value; ${counted(moved, "does", "do")} not have it now.`
          : "Every copy has the last good value, and keeps it.",
        "The workloads that had moved restart on it. One that reads the source itself cannot go back.",
        "The source keeps the rejected value, until you correct or retry it.",
      ],
      warning: "Do not abort if the old value is revoked, leaked or expired: it would be back in use.",
    };
  },

  retry: ({ batch = 1, soakSeconds, staged, held }) => ({
    effects: [
      "The same value is tried again from the first stage, as a new revision.",
      `Workloads restart ${batch} at a time${
        soakSeconds ? `, and each soaks for ${formatDuration(soakSeconds * 1000)}` : ""
      }.`,
      staged?.rollsBack ? "If one fails, the value is rolled back again." : "If one fails, the rotation stops there.",
    ],
    warning: held ? "The source is on hold, so nothing moves until that is removed." : undefined,
  }),
};
