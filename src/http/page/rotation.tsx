// The rotation of a source's present value, stage by stage.
import { useLayoutEffect, useState } from "hono/jsx/dom";
import { formatDuration } from "../../api/duration.ts";
import type { RolloutStage, SourceDetails } from "../../query/description_schema.ts";
import type { Folded } from "../../query/schema.ts";
import { Badge, Bar, explanation, keyed, Name } from "./parts.tsx";
import { changeOf } from "./timeline.tsx";
import { number, outcomeOf, type StateLabel, stateOf } from "./labels.ts";

/** Labels for routine reasons. They are muted, so that a workload with a real problem stands out. */
const ROUTINE: Record<string, StateLabel> = {
  RollingOut: { label: "Restarting", tone: "pending" },
  Soaking: { label: "Soaking", tone: "pending" },
  RestartDue: { label: "Restart due", tone: "waiting" },
  WaitingForSlot: { label: "Waits its turn", tone: "waiting" },
  RolloutStopped: { label: "Not reached", tone: "waiting" },
  WaitingUpstream: { label: "Not on this value", tone: "waiting" },
};
const GRAVEST_FIRST: StateLabel["tone"][] = ["blocked", "pending", "waiting", "unproven", "current"];
const TICK = 250;

interface Props {
  source: SourceDetails;
  /** Absent while the answer is out of date, when no soak is known to go on. */
  clockOffset?: number;
}

/** `now` is the page's headline, unless that is out of date. */
export function Rotation({ object, now, ...props }: Props & { object: Folded; now?: StateLabel }) {
  const { source: { rotations: [rotation], stages } } = props;
  if (rotation === undefined) return null;
  const { outcome, durationSeconds } = rotation;
  // A record describes the past. Show it green only while the page's headline is green too.
  const isPartial = now?.tone === "unmanaged" || now?.tone === "unproven";
  const shown = outcome === "Landed" && now?.tone !== "current"
    ? { label: isPartial ? "Landed in part" : "Landed earlier", tone: "past" } as const
    : outcomeOf(rotation);
  const isOver = outcome === "Landed" || outcome === "RolledBack";
  const time = `${isOver ? "took" : "running for"} ${formatDuration(durationSeconds * 1000)}`;
  return (
    <section class="box rotation" aria-labelledby="rotation">
      <div class="heading">
        <h2 id="rotation">Revision {rotation.number}</h2>
        <Badge {...shown} />
        <span class="quiet">{[changeOf(rotation), time].filter(Boolean).join(" · ")}</span>
        <span class="quiet policy">{policyOf(props.source)}</span>
      </div>
      <div class={stateOf(object).tone}>{object.reason !== "OnTrial" && explanation(object)}</div>
      <ol class="stages">
        {stages.map((stage) => <Stage key={`${stage.from}`} stage={stage} {...props} />)}
      </ol>
      {stages.length === 0 && <p class="quiet">keywake restarts no workload for it.</p>}
    </section>
  );
}

function policyOf({ batch, soakSeconds, staged }: SourceDetails): string {
  return [
    batch === undefined ? "All at once" : `${batch} at a time`,
    soakSeconds && `${formatDuration(soakSeconds * 1000)} soak`,
    staged && "staged copies",
    staged?.rollsBack && "rolls back on failure",
  ].filter(Boolean).join(" · ");
}

const turnOf = (item: Folded) => (!item.advisory && ROUTINE[item.reason ?? ""]) || stateOf(item);

function Stage({ stage: { from, to, counts, items }, source, clockOffset }: Props & { stage: RolloutStage }) {
  const rank = (item: Folded) => GRAVEST_FIRST.indexOf(turnOf(item).tone);
  const sorted = items.toSorted((a, b) => rank(a) - rank(b));
  const title = from === undefined
    ? source.stages.length > 1 ? "The rest" : "All that keywake restarts"
    : `Order ${from}${to === from ? "" : to === undefined ? " and later" : ` to ${to}`}`;
  return (
    <li class={`stage ${sorted[0] && turnOf(sorted[0]).tone}`}>
      <h3>
        {title}
        <span class="quiet">
          {number(counts.Current)} of {number(counts.Current + counts.Pending + counts.Blocked)}
        </span>
      </h3>
      <ul>
        {keyed(sorted).map(([key, item]) => (
          <li key={key} class={`turn ${turnOf(item).tone}`}>
            <div class="top">
              <span class="kind">{item.kind}</span>
              <Badge {...turnOf(item)} />
            </div>
            <Name id={`stage ${from} ${key}`} item={item} />
            {item.soakEnds && clockOffset !== undefined
              ? <Countdown key="soak" ends={Date.parse(item.soakEnds) - clockOffset} seconds={source.soakSeconds} />
              : !["waiting", "current"].includes(turnOf(item).tone) && explanation(item)}
          </li>
        ))}
      </ul>
    </li>
  );
}

/** `ends` is on the scale of `performance.now()`. Only keywake's next answer can say that the soak has passed. */
function Countdown({ ends, seconds = 0 }: { ends: number; seconds?: number }) {
  const [, redraw] = useState({});
  useLayoutEffect(() => {
    const timer = setInterval(() => redraw({}), TICK);
    return () => clearInterval(timer);
  }, []);
  const left = Math.max(0, (ends - performance.now()) / 1000);
  return (
    <div class="soak">
      <Bar shares={[["pending", Math.max(0, seconds - left)], ["waiting", left]]} />
      <span role="timer">{left > 0 ? `${formatDuration(Math.ceil(left) * 1000)} left` : "Ending"}</span>
    </div>
  );
}
