import type { PropsWithChildren } from "hono/jsx/dom";
import { namespacedName, type Ref } from "../../api/ref.ts";
import { ADVISORY_LABELS } from "../../query/labels.ts";
import type { Counts, Folded, Item } from "../../query/schema.ts";
import { pathOf } from "./api.ts";

type Stated = Pick<Item, "state" | "advisory">;

export const STATES = ["Current", "Pending", "Blocked"] as const;

export const number = (count: number) => count.toLocaleString("en");
export const timeOfDay = (secondsAgo = 0) => new Date(Date.now() - secondsAgo * 1000).toLocaleTimeString();
/** The CSS class that gives a state its colour and sign. */
export const toneOf = ({ state, advisory }: Stated) =>
  advisory && ADVISORY_LABELS[advisory] ? advisory : state.toLowerCase();

/** Identifies an item from one refresh to the next. */
export function keyOf(item: Folded): string {
  return item.count === undefined
    ? pathOf(item)
    : [item.kind, item.name, item.state, item.reason, item.advisory].join(" ");
}

/** Shows a state as a word and a sign, so that it does not rest on colour alone. */
export function Badge({ item }: { item: Stated }) {
  return <span class={`badge ${toneOf(item)}`}>{(item.advisory && ADVISORY_LABELS[item.advisory]) ?? item.state}</span>;
}

/** The name "*" stands for a whole kind, which has no trace to link to. */
export function Link({ to, children = namespacedName(to) }: PropsWithChildren<{ to: Ref }>) {
  return to.name === "*" ? <span>{children}</span> : <a href={`#/${pathOf(to)}`}>{children}</a>;
}

/** An object's name or, for a group of like objects, a fold that lists the first of them. */
export function Name({ item }: { item: Folded }) {
  const { kind, name, count, members = [] } = item;
  if (count === undefined) {
    return (
      <div class="name">
        <Link to={item} />
      </div>
    );
  }
  return (
    <details>
      <summary class="name">{number(count)} × {name === "*" ? kind : name}</summary>
      <ul class="members">
        {members.map((member) => (
          <li key={namespacedName(member)}>
            <Link to={{ kind, ...member }} />
          </li>
        ))}
        {count > members.length && <li key="+">and {number(count - members.length)} more</li>}
      </ul>
    </details>
  );
}

export function explanation({ reason, message, advisory, count }: Folded) {
  return message !== undefined && reason !== "Healthy" && (
    <p class="why">
      <b>{reason}</b> {count !== undefined && "The first of them: "}
      {message}
      {advisory === "unhealthy" && " (it was unhealthy before, so it holds up no rotation)"}
      {advisory === "unproven" && " (only a strict wait fails for this)"}
    </p>
  );
}

export function Bar({ counts }: { counts: Counts }) {
  // One blocked object among thousands still has to show.
  const total = counts.Current + counts.Pending + counts.Blocked;
  const shares = STATES.map((state) => counts[state] && Math.max(counts[state] / total, 0.01));
  const scale = 100 / (shares.reduce((sum, share) => sum + share) || 1);
  let end = 0;
  const parts = STATES.map((state, at) => {
    const width = (shares[at] ?? 0) * scale;
    end += width;
    return <rect key={state} class={toneOf({ state })} x={`${end - width}%`} width={`${width}%`} height="100%" />;
  });
  return <svg class="bar" aria-hidden="true">{parts}</svg>;
}

export function Notice({ title, lines = [] }: { title: string; lines?: string[] }) {
  return (
    <section class="panel">
      <h1>{title}</h1>
      {lines.map((line) => <p key={line}>{line}</p>)}
    </section>
  );
}
