import type { Child } from "hono/jsx/dom";
import { describe, type Ref } from "../../api/ref.ts";
import type { Folded, Trace, TraceNode } from "../../query/schema.ts";
import { pathOf } from "./address.ts";
import { Badge, explanation, keyed, Name } from "./parts.tsx";
import { stateOf, stepOf } from "./labels.ts";

export function Chain({ sources, object }: Pick<Trace, "sources" | "object">) {
  return (
    <section aria-labelledby="chain">
      <h2 id="chain">Chain</h2>
      <div key="chain" class="chain">
        {feeders(object, sources, new Set([pathOf(object)]))}
        <Card id="root" item={object} root />
        {branches(object, "root")}
      </div>
      {object.dependents.length === 0 && <p class="quiet">Nothing that keywake watches depends on it.</p>}
    </section>
  );
}

function Card({ id, item, root }: { id: string; item: Folded & Pick<TraceNode, "exposure">; root?: boolean }) {
  return (
    <div class={`card ${stateOf(item).tone} ${item.count !== undefined ? "stack" : root ? "root" : ""}`}>
      <div class="top">
        <span class="kind">{item.kind}</span>
        <Badge {...stateOf(item)} />
      </div>
      <Name id={id} item={item} />
      {explanation(item)}
      {item.exposure && (
        <p class="why pending">
          <b>Not shielded</b> {item.exposure.message}
        </p>
      )}
    </div>
  );
}

/** A source's card. Its state and cause describe the link to the object that it feeds, not the source itself. */
function SourceCard({ source }: { source: Trace["sources"][number] }) {
  return (
    <div class={`card ${stepOf(source).tone}`}>
      <span class="kind">{source.kind}</span>
      <Name id={pathOf(source)} item={source} />
      <div class="top step">
        <span class="kind">To {describe(source.feeds)}</span>
        <Badge {...stepOf(source)} />
      </div>
      {explanation(source)}
    </div>
  );
}

/** An object's dependents, drawn to its right. */
function branches({ dependents }: TraceNode, above: string): Child {
  const items = keyed(dependents).map(([key, node]) => (
    <li key={key} class={stateOf(node).tone}>
      <Card id={`${above} ${key}`} item={node} />
      {branches(node, `${above} ${key}`)}
    </li>
  ));
  return items.length > 0 && <ul key="branches" class="branches">{items}</ul>;
}

/** An object's sources, drawn to its left. `seen` ends the walk, because `mirror-from` can form a cycle. */
function feeders(ref: Ref, sources: Trace["sources"], seen: Set<string>): Child {
  const items = sources.filter(({ feeds }) => pathOf(feeds) === pathOf(ref)).map((source) => (
    <li key={pathOf(source)} class={stepOf(source).tone}>
      {!seen.has(pathOf(source)) && feeders(source, sources, seen.add(pathOf(source)))}
      <SourceCard source={source} />
    </li>
  ));
  return items.length > 0 && <ul key="feeders" class="feeders">{items}</ul>;
}
