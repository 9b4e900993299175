import { formatDuration } from "../../api/duration.ts";
import { describe } from "../../api/ref.ts";
import { listSome } from "../../api/text.ts";
import { notesOf } from "../../query/labels.ts";
import type { HistoryEntry } from "../../query/rotation_schema.ts";
import { Link, Time } from "./parts.tsx";
import { outcomeOf } from "./labels.ts";

export function Timeline({ rotations }: { rotations: HistoryEntry[] }) {
  return (
    <section class="box" aria-labelledby="history">
      <h2 id="history">History</h2>
      <ol class="timeline" tabindex={0} aria-labelledby="history">
        {rotations.map((entry) => {
          const { number, outcome, began, durationSeconds } = entry;
          const { label, tone } = outcomeOf(entry);
          const facts = [formatDuration(durationSeconds * 1000), changeOf(entry), ...notesOf(entry)];
          return (
            // A past "Landed" says nothing about the present, so it is not green here.
            <li key={number} class={outcome === "Landed" ? "past" : tone}>
              <span class="name">Revision {number}</span> <b>{label}</b>
              <p class="why quiet">
                <Time at={began} /> · {facts.filter(Boolean).join(" · ")}
              </p>
              <Fault {...entry} />
            </li>
          );
        })}
      </ol>
    </section>
  );
}

/** `kubectl-patch changed password`. */
export function changeOf({ manager, keys, moreKeys = 0 }: HistoryEntry): string {
  const names = keys?.length && listSome([...keys, ...Array(moreKeys).fill("")], 3);
  return names ? `${manager ?? "Someone"} changed ${names}` : manager ? `Written by ${manager}` : "";
}

export function Fault({ workload, cause }: HistoryEntry) {
  return workload
    ? (
      <p class="why">
        <Link to={workload}>{describe(workload)}</Link> · {cause}
      </p>
    )
    : null;
}
