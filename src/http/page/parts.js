/** @import { Ref } from "../../api/ref.ts" */
/** @import { Counts, Folded, Item } from "../../query/schema.ts" */
import { pathOf } from "./api.js";
import { element } from "./dom.js";

export const STATES = /** @type {const} */ (["Current", "Pending", "Blocked"]);

/** @param {number} count */
export const number = (count) => count.toLocaleString("en");

/** @param {Pick<Ref, "namespace" | "name">} ref */
export const placeOf = ({ namespace, name }) => namespace === "" ? name : `${namespace}/${name}`;

/** @param {Pick<Item, "state" | "advisory">} item */
export const toneOf = ({ state, advisory }) => advisory === "unmanaged" ? "unmanaged" : state.toLowerCase();

/**
 * What identifies an item from one update to the next.
 * @param {Folded} item
 */
export function keyOf(item) {
  return item.count === undefined ? pathOf(item) : [item.kind, item.name, item.state, item.reason].join(" ");
}

/**
 * A state has a word and a shape, so that it does not rest on colour.
 * @param {Pick<Item, "state" | "advisory">} item
 */
export function badge(item) {
  return element(
    "span",
    { class: `badge ${toneOf(item)}` },
    item.advisory === "unmanaged" ? "Left behind" : item.state,
  );
}

/**
 * The name "*" stands for a whole kind, which has no trace.
 * @param {Ref} ref
 */
export function link(ref, text = placeOf(ref)) {
  return ref.name === "*" ? element("span", {}, text) : element("a", { href: `#/${pathOf(ref)}` }, text);
}

/**
 * The name of one object, or a fold that opens on some of the like ones that it stands for.
 * @param {Folded} item
 */
export function naming(item) {
  const { kind, name, count, members = [] } = item;
  if (count === undefined) return element("div", { class: "name" }, link(item));
  return element(
    "details",
    {},
    element("summary", { class: "name" }, `${number(count)} × ${name === "*" ? kind : name}`),
    element(
      "ul",
      { class: "members" },
      ...members.map((member) => element("li", { "data-key": placeOf(member) }, link({ kind, ...member }))),
      count > members.length && element("li", {}, `and ${number(count - members.length)} more`),
    ),
  );
}

/** @param {Folded} item */
export function explanation({ reason, message, advisory, count }) {
  if (message === undefined || reason === "Healthy") return undefined;
  return element(
    "p",
    { class: "why" },
    element("b", {}, reason),
    ` ${count === undefined ? "" : "The first of them: "}${message}`,
    advisory === "unhealthy" && " (it was unhealthy before, so it holds up no rotation)",
  );
}

/** @param {Counts} counts */
export function bar(counts) {
  // One blocked object among thousands still has to show.
  const total = counts.Current + counts.Pending + counts.Blocked;
  const shares = STATES.map((state) => counts[state] && Math.max(counts[state] / total, 0.01));
  const scale = 100 / (shares.reduce((sum, share) => sum + share) || 1);
  let start = 0;
  const parts = STATES.map((state, at) => {
    const width = (shares[at] ?? 0) * scale;
    start += width;
    return element("rect", { class: toneOf({ state }), x: `${start - width}%`, width: `${width}%`, height: "100%" });
  });
  return element("svg", { class: "bar", "aria-hidden": "true" }, ...parts);
}

/**
 * @param {string} title
 * @param {import("./dom.js").Child[]} paragraphs
 */
export function notice(title, ...paragraphs) {
  return element(
    "section",
    { class: "panel", "data-key": "notice" },
    element("h1", {}, title),
    ...paragraphs.map((paragraph) => element("p", {}, paragraph)),
  );
}
