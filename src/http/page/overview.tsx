import { namespacedName } from "../../api/ref.ts";
import type { Status } from "../../query/schema.ts";
import { Bar, explanation, keyOf, Link, Name, number, STATES, toneOf } from "./parts.tsx";

export function headline({ counts: { Current, Pending, Blocked } }: Status): string {
  const objects = (count: number) => count === 1 ? "1 object is" : `${number(count)} objects are`;
  if (Blocked > 0) return `${objects(Blocked)} blocked`;
  if (Pending > 0) return `${objects(Pending)} on the way`;
  return Current > 0 ? "Everything is current" : "keywake manages nothing yet";
}

export function Overview({ status }: { status: Status }) {
  const { counts, items } = status;
  return (
    <>
      <h1 aria-live="polite">{headline(status)}</h1>
      <ul class="tiles" aria-label="Counts by state">
        {STATES.map((state) => (
          <li key={state} class={`tile ${counts[state] > 0 ? toneOf({ state }) : "none"}`}>
            <b>{number(counts[state])}</b> {state}
          </li>
        ))}
      </ul>
      <Bar counts={counts} />
      {["Blocked", "Pending"].map((state) => {
        const rows = items.filter((item) => item.state === state).map((item) => <Row key={keyOf(item)} item={item} />);
        return rows.length > 0 && (
          <section key={state}>
            <h2>{state}</h2>
            <ul class="rows">{rows}</ul>
          </section>
        );
      })}
      {items.length === 0 && <p class="quiet">Search for a Secret to see who uses it.</p>}
    </>
  );
}

function Row({ item }: { item: Status["items"][number] }) {
  const { source } = item;
  return (
    <li class={toneOf(item)}>
      <div>
        <span class="kind">{item.kind}</span>
        <Name item={item} />
      </div>
      {explanation(item) || <p />}
      {source && (
        <div>
          <span class="kind">From</span>
          <Link to={source}>{source.kind} {namespacedName(source)}</Link>
        </div>
      )}
    </li>
  );
}
