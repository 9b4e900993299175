// Who holds which value: the copies, and the pods.
import { keyOf, namespacedName } from "../../api/ref.ts";
import type { Description, Holders, SourceDetails } from "../../query/description_schema.ts";
import { Fold, LongList } from "./long_list.tsx";
import { Badge, Bar, Link, Time } from "./parts.tsx";
import { counted, number, type StateLabel } from "./labels.ts";

const HOLDINGS: Record<Holders["holds"], StateLabel> = {
  Present: { label: "Present value", tone: "current" },
  LastGood: { label: "Last good value", tone: "past" },
  Earlier: { label: "Earlier value", tone: "pending" },
  Unknown: { label: "Not proven", tone: "unproven" },
};
const UNLISTED = "whose copy lacks the value, or whose pods keywake does not judge. Those pods are not proven either.";

export function Copies({ source: { copies } }: { source: SourceDetails }) {
  return (
    <section class="box" aria-labelledby="copies">
      <h2 id="copies">Copies</h2>
      <Bar shares={copies.map(({ holds, count }) => [HOLDINGS[holds].tone, count])} />
      <ul class="holders">
        {copies.map(({ holds, revision, count, members }) => (
          <li key={`${holds} ${revision}`}>
            <Badge {...HOLDINGS[holds]} />
            <Fold
              id={`copies ${holds} ${revision}`}
              summary={counted(count, "copy", "copies") + (revision ? ` on revision ${revision}` : "")}
              count={count}
              members={members}
              textOf={keyOf}
              row={(copy) => <Link to={copy} />}
            />
          </li>
        ))}
      </ul>
    </section>
  );
}

export function Pods(
  { pods: { count, members, unlisted }, isGreen }: Pick<Description, "pods"> & { isGreen: boolean },
) {
  const none = isGreen ? "None." : "None that keywake knows of.";
  return (
    <section class="box pods" aria-labelledby="pods">
      <h2 id="pods">
        Pods that are not proven {count > 0 && <span class="quiet">{number(count)}</span>}
      </h2>
      <LongList
        id="pods"
        count={count}
        members={members}
        textOf={({ workload, name }) => `${keyOf(workload)} ${namespacedName({ ...workload, name })}`}
        row={({ workload, name, reason, terminating, since }) => (
          <>
            <Link to={workload}>{namespacedName({ ...workload, name })}</Link>
            <p class="why quiet">
              {reason === "OtherValue" ? "On another value" : "Unproven"} since <Time at={since} />
              {terminating && ", terminating"}
            </p>
          </>
        )}
      />
      <p class="why quiet">
        {unlisted > 0 ? `Not listed: ${counted(unlisted, "workload")} ${UNLISTED}` : count === 0 && none}
      </p>
    </section>
  );
}
