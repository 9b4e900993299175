import { type Child, useState } from "hono/jsx/dom";
import { namespacedName, type Ref } from "../../api/ref.ts";
import type { Folded, Trace, TraceNode } from "../../query/schema.ts";
import { pathOf } from "./api.ts";
import { Badge, Bar, explanation, keyOf, Name, number, toneOf } from "./parts.tsx";

/** `trigger` resolves to the note that is shown beside the button. */
export function Chain({ trace, trigger }: { trace: Trace; trigger: () => Promise<string> }) {
  const { state, counts, sources, object } = trace;
  const [note, setNote] = useState("");
  const leftBehind = countAdvisories(object.dependents, "unmanaged");
  const unproven = countAdvisories([object], "unproven");
  const tally = [
    `${number(counts.Current)} of ${number(counts.Current + counts.Pending + counts.Blocked)} current`,
    counts.Pending > 0 && `${number(counts.Pending)} pending`,
    counts.Blocked > 0 && `${number(counts.Blocked)} blocked`,
    leftBehind > 0 && `${number(leftBehind)} left behind`,
    unproven > 0 && `${number(unproven)} unproven`,
  ].filter(Boolean).join(" · ");
  const hint = "Read it afresh, and reconcile what depends on it";
  return (
    <>
      <div class="title">
        <h1>
          <span class="kind">{object.kind}</span> {namespacedName(object)}
        </h1>
        <Badge item={{ state }} />
        <span class="note" role="status">{note}</span>
        <button id="trigger" type="button" class="primary" title={hint} onClick={() => trigger().then(setNote)}>
          Trigger
        </button>
      </div>
      <Bar counts={counts} />
      <p class="tally" aria-live="polite">{tally}</p>
      <div key="chain" class="chain" role="group" aria-label="Chain">
        {feeders(object, sources, new Set([pathOf(object)]))}
        <Card item={object} root />
        {branches(object)}
      </div>
      {object.dependents.length === 0 && <p class="quiet">Nothing that keywake watches depends on it.</p>}
    </>
  );
}

function countAdvisories(nodes: TraceNode[], wanted: Folded["advisory"]): number {
  return nodes.reduce(
    (sum, { advisory, count = 1, dependents }) =>
      sum + (advisory === wanted ? count : 0) + countAdvisories(dependents, wanted),
    0,
  );
}

function Card({ item, root }: { item: Folded & Pick<TraceNode, "exposure">; root?: boolean }) {
  return (
    <div class={`card ${toneOf(item)} ${item.count !== undefined ? "stack" : root ? "root" : ""}`}>
      <div class="top">
        <span class="kind">{item.kind}</span>
        <Badge item={item} />
      </div>
      <Name item={item} />
      {explanation(item)}
      {item.exposure && (
        <p class="why">
          <b>Not shielded</b> {item.exposure.message}
        </p>
      )}
    </div>
  );
}

/** An object's dependents, drawn to its right. */
function branches({ dependents }: TraceNode): Child {
  const items = dependents.map((node) => (
    <li key={keyOf(node)} class={toneOf(node)}>
      <Card item={node} />
      {branches(node)}
    </li>
  ));
  return items.length > 0 && <ul key="branches" class="branches">{items}</ul>;
}

/** An object's sources, drawn to its left. `seen` ends the walk, because `mirror-from` can form a cycle. */
function feeders(ref: Ref, sources: Trace["sources"], seen: Set<string>): Child {
  const items = sources.filter(({ feeds }) => pathOf(feeds) === pathOf(ref)).map((source) => (
    <li key={pathOf(source)} class={toneOf(source)}>
      {!seen.has(pathOf(source)) && feeders(source, sources, seen.add(pathOf(source)))}
      <Card item={source} />
    </li>
  ));
  return items.length > 0 && <ul key="feeders" class="feeders">{items}</ul>;
}
