import assert from "node:assert/strict";
import { MOST_NODES, onStaleNodes, recordOf } from "../../../../src/controllers/workload/stale_nodes.ts";
import { NOON, podAt } from "./fixtures.ts";

const ID = "Secret/db";
/** The object that was created at noon, in place of the one that `OLD` records. */
const PRESENT = {
  id: ID,
  uid: "new",
  createdAt: NOON,
  content: { immutable: true, entries: new Map() },
  digest: "two",
};
const OLD = { immutable: { uid: "old", digest: "one" } };

const pod = (node, second) => podAt(NOON + second, { node, reads: { [ID]: { required: true } } });
const use = (node, seconds, began?) => ({ node, pods: seconds.map((second) => pod(node, second)), began });

/** The nodes on which a new pod is not trusted. */
function staleAmong(nodes, { uses, present, ...evidence }) {
  const now = { ...PRESENT, ...present };
  const record = recordOf(now, {
    baselined: "one",
    peers: () => [],
    wasOutlived: false,
    uses: () => uses,
    ...evidence,
  });
  return onStaleNodes(nodes.map((node) => pod(node, 60)), now, record).map(({ node }) => node);
}

Deno.test("a node is stale until a use of the object is seen to begin there after the new one came", () => {
  const later = { at: NOON + 5, uid: "new" };
  const listed = { immutable: { uid: "new", digest: "two" }, replaced: { at: NOON, nodes: ["a"], digest: "one" } };
  const overlapping = [use("a", [-60, 5]), use("b", [5], later)];
  for (
    const [name, evidence, wanted] of [
      ["an old pod overlaps the new one", { own: OLD, uses: overlapping }, ["a"]],
      ["nobody saw whether they overlapped", { own: OLD, uses: [use("a", [5])] }, ["a"]],
      ["within the second, on the old object", { own: OLD, uses: [use("a", [0], { at: NOON, uid: "old" })] }, ["a"]],
      ["within the second, on the new object", { own: OLD, uses: [use("a", [0], { at: NOON, uid: "new" })] }, []],
      ["keywake may not read pods", { own: OLD, uses: undefined }, ["a", "b"]],
      ["the values are the same", { own: OLD, uses: overlapping, present: { digest: "one" } }, []],
      ["the new object is mutable", { own: OLD, uses: overlapping, present: { content: { immutable: false } } }, ["a"]],
      ["the old pod has gone since", { own: listed, uses: [use("a", [5]), use("b", [5])] }, ["a"]],
      ["the node has been without users since", { own: listed, uses: [use("a", [5], later)] }, []],
      ["a new workload asks its peers", { baselined: undefined, peers: () => [listed], uses: [use("a", [5])] }, ["a"]],
      ["with no record, a pod ran before the object existed", { uses: overlapping }, ["a"]],
      ["with no record, every pod is younger than the object", { uses: [use("a", [5])] }, []],
    ]
  ) assert.deepEqual(staleAmong(["a", "b"], evidence), wanted, name);
});

Deno.test("with more stale nodes than a baseline names, none is trusted", () => {
  for (const [count, wanted] of [[MOST_NODES, []], [MOST_NODES + 1, ["other"]]]) {
    const uses = Array.from({ length: count }, (_, at) => use(`n${at}`, [-60]));
    assert.deepEqual(staleAmong(["other"], { own: OLD, uses }), wanted);
  }
});
