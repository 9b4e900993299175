import assert from "node:assert/strict";
import { parseKeyFilter, parseNameFilter } from "../../../../src/api/names.ts";
import { provision, removal, winnerAmong } from "../../../../src/controllers/topic/steps.ts";

const [ARN, ENDPOINT] = ["arn:aws:sns:default::t", "https://gateway"];
const CLAIMED = { claim: { topicName: "t", objectStoreName: "ceph", endpoint: ENDPOINT } };
const MADE = { ...CLAIMED, arn: ARN };
const MINE = { arn: ARN, owner: "me", digest: "wanted", persistent: false };
const THEIRS = { ...MINE, owner: undefined, digest: "other" };
const WITHHELD = { digest: "", persistent: true };
/** The store now reaches the gateway by plain HTTP, which shows no topic that holds a login. */
const OVER_HTTP = { endpoint: "http://gateway", attached: null };

const resource = (uid, status = {}, metadata = {}) => ({
  metadata: { uid, namespace: "a", name: "t", ...metadata },
  spec: { objectStoreName: "ceph" },
  status,
});

function observed(status, stored, { adoptable = "", attached = [], rival = undefined, endpoint = ENDPOINT } = {}) {
  return {
    topic: resource("me", status),
    store: { endpoint, adoptable: parseKeyFilter(adoptable) },
    listing: { topics: new Map(stored && [["t", stored]]), attachments: attached && new Map([["t", attached]]) },
    owners: new Map(rival && [["rival", rival]]),
  };
}

const outcomeOf = (step) => step.condition?.reason ?? step.do;
const rival = (older) => ({ rival: { topic: resource("rival", MADE), older } });

Deno.test("a topic is claimed before it is written, and written only if it is this resource's to write", () => {
  for (
    const [situation, expected] of [
      [observed({}, undefined), "claim"],
      [observed(CLAIMED, undefined), "put"],
      [observed(CLAIMED, MINE), "ready"],
      [observed({}, MINE), "claim"],
      [observed(MADE, THEIRS), "put"],
      [observed(MADE, { ...THEIRS, digest: "wanted" }), "put"],
      [observed({}, THEIRS), "ForeignTopic"],
      [observed(CLAIMED, THEIRS), "ForeignTopic"],
      [observed({}, { ...THEIRS, owner: "of another cluster" }), "ForeignTopic"],
      [observed({}, THEIRS, { adoptable: "t*" }), "claim"],
      [observed({}, THEIRS, { adoptable: "*, !t" }), "ForeignTopic"],
      // The store now leads to another gateway, or to another tenant.
      [observed(MADE, THEIRS, { endpoint: "https://another" }), "ForeignTopic"],
      [observed(MADE, { ...THEIRS, arn: "arn:aws:sns:default:tenant:t" }), "ForeignTopic"],
      [observed({}, WITHHELD, OVER_HTTP), "ForeignTopic"],
      [observed(MADE, WITHHELD, OVER_HTTP), "OwnerUnknown"],
      // The name is that of a bucket's notification.
      [observed({}, { ...THEIRS, arn: "arn:aws:sns:default::other" }, { adoptable: "*" }), "ForeignTopic"],
      [observed(MADE, { ...THEIRS, owner: "rival" }, rival(true)), "TopicConflict"],
      [observed(MADE, { ...THEIRS, owner: "rival" }, rival(false)), "put"],
      [observed({}, { ...THEIRS, owner: "rival" }, { ...rival(false), adoptable: "*" }), "TopicConflict"],
    ]
  ) {
    assert.equal(
      outcomeOf(provision(situation, "wanted")),
      expected,
      JSON.stringify([situation.topic.status, ...situation.listing.topics]),
    );
  }
});

Deno.test("an ARN is carried to a store's new address only if the resource's topic is there", () => {
  const moved = (stored) =>
    provision(observed(MADE, stored, { endpoint: "https://another", adoptable: "*" }), "wanted");
  assert.deepEqual([MINE, THEIRS, undefined].map((stored) => moved(stored).arn), [ARN, undefined, undefined]);
});

Deno.test("only a resource's own topic is deleted, and not while a bucket uses its queue", () => {
  const persistent = { ...MINE, persistent: true };
  for (
    const [situation, expected] of [
      [observed(MADE, MINE), "delete"],
      [observed(CLAIMED, MINE), "delete"],
      [observed(MADE, THEIRS), "delete"],
      [observed(MADE, undefined), "release"],
      [observed(CLAIMED, THEIRS, { adoptable: "*" }), "release"],
      [observed(MADE, { ...THEIRS, owner: "rival" }, rival(true)), "release"],
      [observed(MADE, persistent), "delete"],
      [observed(MADE, persistent, { attached: [{ id: "n" }] }), "TopicInUse"],
      [observed(MADE, MINE, { attached: [{ id: "n", persistent: true }] }), "TopicInUse"],
      [observed(MADE, MINE, { attached: [{ id: "n", persistent: false }] }), "delete"],
      [observed(MADE, persistent, { attached: null }), "AttachmentsUnknown"],
      [observed(MADE, MINE, { attached: null }), "delete"],
      [observed(MADE, WITHHELD, OVER_HTTP), "OwnerUnknown"],
      [observed(CLAIMED, WITHHELD, OVER_HTTP), "OwnerUnknown"],
    ]
  ) {
    assert.equal(
      outcomeOf(removal(situation)),
      expected,
      JSON.stringify([situation.topic.status, ...situation.listing.topics]),
    );
  }
});

Deno.test("the holder of a name keeps it, and otherwise the oldest that may have it wins", () => {
  const winner = (...rivals) => winnerAmong(rivals, "t", { allowed: parseNameFilter("a") })?.metadata.uid;
  assert.equal(winner(resource("old"), resource("new")), "old");
  assert.equal(winner(resource("old"), resource("new", CLAIMED)), "new");
  assert.equal(winner(resource("old", CLAIMED), resource("new", MADE)), "new");
  assert.equal(winner(resource("old", {}, { namespace: "barred" }), resource("new")), "new");
  assert.equal(winner(resource("old", {}, { deletionTimestamp: "now" }), resource("new")), "new");
  assert.equal(winner(resource("old", MADE, { deletionTimestamp: "now" }), resource("new")), "old");
});
