/** @import { Status } from "../../query/schema.ts" */
import { element } from "./dom.js";
import { bar, explanation, keyOf, link, naming, number, placeOf, STATES, toneOf } from "./parts.js";

/** @param {Status} status */
export function headline({ counts: { Current, Pending, Blocked } }) {
  /** @param {number} count */
  const objects = (count) => count === 1 ? "1 object is" : `${number(count)} objects are`;
  if (Blocked > 0) return `${objects(Blocked)} blocked`;
  if (Pending > 0) return `${objects(Pending)} on the way`;
  return Current > 0 ? "Everything is current" : "keywake manages nothing yet";
}

/** @param {Status} status */
export function overview(status) {
  const { counts, items } = status;
  const tiles = STATES.map((state) =>
    element(
      "li",
      { class: `tile ${counts[state] > 0 ? toneOf({ state }) : "none"}` },
      element("b", {}, number(counts[state])),
      ` ${state}`,
    )
  );
  const lists = ["Blocked", "Pending"].map((state) => {
    const rows = items.filter((item) => item.state === state).map(row);
    return rows.length > 0 &&
      element("section", { "data-key": state }, element("h2", {}, state), element("ul", { class: "rows" }, ...rows));
  });
  return [
    element("h1", { "aria-live": "polite" }, headline(status)),
    element("ul", { class: "tiles", "aria-label": "Counts by state" }, ...tiles),
    bar(counts),
    ...lists,
    items.length === 0 && element("p", { class: "quiet" }, "Search for a Secret to see who uses it."),
  ];
}

/** @param {Status["items"][number]} item */
function row(item) {
  const { source } = item;
  return element(
    "li",
    { class: toneOf(item), "data-key": keyOf(item) },
    element("div", {}, element("span", { class: "kind" }, item.kind), naming(item)),
    explanation(item) ?? element("p"),
    source &&
      element("div", {}, element("span", { class: "kind" }, "From"), link(source, `${source.kind} ${placeOf(source)}`)),
  );
}
