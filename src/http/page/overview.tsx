import { useRef } from "hono/jsx/dom";
import { formatDuration } from "../../api/duration.ts";
import { describe, keyOf } from "../../api/ref.ts";
import type { Status } from "../../query/schema.ts";
import { overviewOf } from "./address.ts";
import type { OverviewData } from "./load.ts";
import { LongList } from "./long_list.tsx";
import { Badge, Bar, explanation, keyed, Link, Name, sharesOf, STATES } from "./parts.tsx";
import { changeOf, Fault } from "./timeline.tsx";
import { counted, headline, number, outcomeOf, ROLLING_BACK, stateOf } from "./labels.ts";

export function Overview({ status, rotations, isOld }: OverviewData & { isOld: boolean }) {
  const { counts, items, namespace, unproven = [] } = status;
  const inState = (state: string) => items.filter((item) => item.state === state);
  return (
    <div>
      <div class="title">
        <h1 aria-live="polite">{isOld && "Last known: "}{headline({ status, rotations })}</h1>
        <NamespaceForm namespace={namespace} />
      </div>
      <ul class="tiles" aria-label="Counts by state">
        {STATES.map((state) => (
          <li key={state} class={`tile ${counts[state] > 0 ? stateOf({ state }).tone : "none"}`}>
            <b>{number(counts[state])}</b> {state}
          </li>
        ))}
      </ul>
      <Bar shares={sharesOf(counts)} />
      {rotations.length > 0 && (
        <section key="rotations" aria-labelledby="rotations">
          <h2 id="rotations">Rotations that have not landed</h2>
          <LongList
            id="rotations"
            class="rotations"
            count={rotations.length}
            members={rotations}
            textOf={({ object }) => keyOf(object)}
            row={(each) => <RotationRow {...each} />}
          />
        </section>
      )}
      {Object.entries({ Blocked: inState("Blocked"), Pending: inState("Pending"), Unproven: unproven }).map(
        ([state, some]) => {
          const rows = keyed(some).map(([key, item]) => <Row key={key} id={key} item={item} />);
          return rows.length > 0 && (
            <section key={state} aria-label={state}>
              <h2>{state}</h2>
              <ul class="rows">{rows}</ul>
            </section>
          );
        },
      )}
      {items.length === 0 && (
        <p key="hint" class="quiet">
          Not counted here: readers that have not opted in{namespace &&
            ", and copies in other namespaces"}. To see whether a value has landed, search for its Secret.
        </p>
      )}
    </div>
  );
}

export function NamespaceForm({ namespace = "" }: { namespace?: string }) {
  const input = useRef<HTMLInputElement>(null);
  function submit(event: Event) {
    event.preventDefault();
    location.hash = overviewOf(input.current?.value.trim().toLowerCase() ?? "");
  }
  return (
    <form class="namespace" onSubmit={submit}>
      <input ref={input} aria-label="Namespace" placeholder={namespace || "Namespace"} autocapitalize="off" />
      <button type="submit">Show</button>
    </form>
  );
}

function RotationRow({ object, rotation }: OverviewData["rotations"][number]) {
  const { outcome, durationSeconds, consumers } = rotation;
  const shown = outcomeOf(rotation);
  const facts = [
    `Revision ${rotation.number}`,
    changeOf(rotation),
    `${outcome === "RolledBack" ? "after" : "for"} ${formatDuration(durationSeconds * 1000)}`,
  ];
  // No progress is shown during a rollback, when the record counts the workloads that have gone back.
  const progress = outcome === "InProgress" && shown !== ROLLING_BACK && consumers?.total;
  return (
    <div class={`entry ${shown.tone}`}>
      <div>
        <span class="kind">{object.kind}</span>
        <Link to={object} />
      </div>
      <div>
        <p class="why quiet">{facts.filter(Boolean).join(" · ")}</p>
        <Fault {...rotation} />
        {progress
          ? <p class="why">{number(consumers.done)} of {counted(progress, "workload")} done at the last count</p>
          : null}
      </div>
      <div>
        <Badge {...shown} />
      </div>
    </div>
  );
}

function Row({ id, item }: { id: string; item: Status["items"][number] }) {
  const { source } = item;
  return (
    <li class={`entry ${stateOf(item).tone}`}>
      <div>
        <span class="kind">{item.kind}</span>
        <Name id={id} item={item} />
      </div>
      {explanation(item) || <p />}
      {source && (
        <div>
          <span class="kind">From</span>
          <Link to={source}>{describe(source)}</Link>
        </div>
      )}
    </li>
  );
}
