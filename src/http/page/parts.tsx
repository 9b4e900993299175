import type { PropsWithChildren } from "hono/jsx/dom";
import { namespacedName, type Ref } from "../../api/ref.ts";
import type { Counts, Folded } from "../../query/schema.ts";
import { pathOf } from "./address.ts";
import { Fold } from "./long_list.tsx";
import { number, type StateLabel, stateOf } from "./labels.ts";

export const STATES = ["Current", "Pending", "Blocked"] as const;

/** Gives each item a key that identifies it from one refresh to the next. Folds of one name differ by their place. */
export function keyed<T extends Folded>(items: T[]): [key: string, item: T][] {
  const seen = new Map<string, number>();
  return items.map((item) => {
    const { kind, name, state, reason, advisory, count } = item;
    const key = count === undefined ? pathOf(item) : [kind, name, state, reason, advisory].join(" ");
    seen.set(key, (seen.get(key) ?? 0) + 1);
    return [`${key} ${seen.get(key)}`, item];
  });
}

/** Shows a state as a word and a sign, so that it does not rest on colour alone. */
export function Badge({ label, tone }: StateLabel) {
  return <span class={`badge ${tone}`}>{label}</span>;
}

/** The name "*" stands for a whole kind, which has no trace to link to. */
export function Link({ to, children = namespacedName(to) }: PropsWithChildren<{ to: Ref }>) {
  return to.name === "*" ? <span>{children}</span> : <a href={`#/${pathOf(to)}`}>{children}</a>;
}

/** An object's name or, for a group of like objects, a fold that lists them. `id` is unique on the page. */
export function Name({ id, item }: { id: string; item: Folded }) {
  const { kind, name, count, members = [] } = item;
  if (count === undefined) {
    return (
      <div class="name">
        <Link to={item} />
      </div>
    );
  }
  return (
    <Fold
      id={id}
      summary={`${number(count)} × ${name === "*" ? kind : name}`}
      count={count}
      members={members}
      textOf={(member) => namespacedName(member)}
      row={(member) => (
        <>
          <Link to={{ kind, ...member }} />
          {member.message && <p class="why quiet">{member.message}</p>}
        </>
      )}
    />
  );
}

export function explanation({ reason, message, advisory, members }: Folded) {
  return message !== undefined && reason !== "Healthy" && (
    <p class="why">
      <b>{reason}</b> {members && !members[0]?.message && "The first of them: "}
      {message}
      {advisory === "unhealthy" && " (no rotation is blamed for this, or held up by it)"}
      {advisory === "unproven" && reason !== "Unwatched" && " (only a strict wait fails for this)"}
    </p>
  );
}

export const sharesOf = (counts: Counts) => STATES.map((state): Share => [stateOf({ state }).tone, counts[state]]);

export type Share = [tone: StateLabel["tone"], count: number];

export function Bar({ shares }: { shares: Share[] }) {
  // One blocked object among thousands still has to show.
  const total = shares.reduce((sum, [, count]) => sum + count, 0);
  const widths = shares.map(([, count]) => count && Math.max(count / total, 0.01));
  const scale = 100 / (widths.reduce((sum, width) => sum + width, 0) || 1);
  let end = 0;
  const parts = shares.map(([tone], at) => {
    const width = (widths[at] ?? 0) * scale;
    end += width;
    return <rect key={at} class={tone} x={`${end - width}%`} width={`${width}%`} height="100%" />;
  });
  return <svg class="bar" aria-hidden="true">{parts}</svg>;
}

/** A time of keywake's, in the reader's zone. */
export function Time({ at }: { at: string }) {
  const text = new Date(at).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium", hourCycle: "h23" });
  return <time datetime={at} title={at}>{text}</time>;
}

export function Notice({ title, lines = [], children }: PropsWithChildren<{ title: string; lines?: string[] }>) {
  return (
    <section class="panel">
      <h1>{title}</h1>
      {lines.map((line) => <p key={line}>{line}</p>)}
      {children}
    </section>
  );
}
