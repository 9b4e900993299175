/** @import { Ref } from "../../api/ref.ts" */
/** @import { Folded, Trace, TraceNode } from "../../query/schema.ts" */
import { pathOf } from "./api.js";
import { element } from "./dom.js";
import { badge, bar, explanation, keyOf, naming, number, placeOf, toneOf } from "./parts.js";

/**
 * @param {Trace} trace
 * @param {string} note What came of the last trigger.
 */
export function chain({ state, counts, sources, object }, note) {
  const total = counts.Current + counts.Pending + counts.Blocked;
  const leftBehind = countUnmanaged(object.dependents);
  const tally = [
    `${number(counts.Current)} of ${number(total)} current`,
    counts.Pending > 0 && `${number(counts.Pending)} pending`,
    counts.Blocked > 0 && `${number(counts.Blocked)} blocked`,
    leftBehind > 0 && `${number(leftBehind)} left behind`,
  ].filter(Boolean).join(" · ");
  const picture = element(
    "div",
    { class: "chain", role: "group", "aria-label": "Chain", "data-key": pathOf(object) },
    feeders(object, sources, new Set([pathOf(object)])),
    card(object, "root"),
    branches(object),
  );
  return [
    element(
      "div",
      { class: "title", "data-key": "title" },
      element("h1", {}, element("span", { class: "kind" }, object.kind), ` ${placeOf(object)}`),
      badge({ state }),
      element("span", { class: "note", role: "status" }, note),
      element("button", {
        id: "trigger",
        class: "primary",
        title: "Read it afresh, and reconcile what depends on it",
      }, "Trigger"),
    ),
    bar(counts),
    element("p", { class: "tally", "aria-live": "polite" }, tally),
    picture,
    object.dependents.length === 0 && element("p", { class: "quiet" }, "Nothing that keywake watches depends on it."),
  ];
}

/**
 * @param {TraceNode[]} nodes
 * @returns {number}
 */
function countUnmanaged(nodes) {
  return nodes.reduce(
    (sum, { advisory, count = 1, dependents }) =>
      sum + (advisory === "unmanaged" ? count : 0) + countUnmanaged(dependents),
    0,
  );
}

/** @param {Folded} item */
function card(item, role = "") {
  return element(
    "div",
    { class: `card ${toneOf(item)} ${item.count === undefined ? role : "stack"}`, "data-key": "card" },
    element("div", { class: "top" }, element("span", { class: "kind" }, item.kind), badge(item)),
    naming(item),
    explanation(item),
  );
}

/**
 * @param {TraceNode} node
 * @returns {Element | false}
 */
function branches({ dependents }) {
  const items = dependents.map((node) =>
    element("li", { class: toneOf(node), "data-key": keyOf(node) }, card(node), branches(node))
  );
  return items.length > 0 && element("ul", { class: "branches", "data-key": "branches" }, ...items);
}

/**
 * What an object comes from, drawn to its left.
 * @param {Ref} ref
 * @param {Trace["sources"]} sources
 * @param {Set<string>} seen Pulls can form a cycle.
 * @returns {Element | false}
 */
function feeders(ref, sources, seen) {
  const items = sources.filter(({ feeds }) => pathOf(feeds) === pathOf(ref)).map((source) => {
    const key = pathOf(source);
    const further = !seen.has(key) && feeders(source, sources, seen.add(key));
    return element("li", { class: toneOf(source), "data-key": key }, further, card(source));
  });
  return items.length > 0 && element("ul", { class: "feeders", "data-key": "feeders" }, ...items);
}
