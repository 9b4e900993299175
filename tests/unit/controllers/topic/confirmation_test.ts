import assert from "node:assert/strict";
import { nextRecord, owedRecord, restartIn, unconfirmed } from "../../../../src/controllers/topic/confirmation.ts";
import { sharersOf, sharing, Sightings } from "../../../../src/controllers/topic/connections.ts";
import { parsePage } from "../../../../src/controllers/topic/gateway/replies.ts";
import { usageOf } from "../../../../src/controllers/topic/gateway/topic.ts";

const ASKED = "2030-01-01T00:00:00Z";
const amqp = (login, exchange = "e") => ({ "push-endpoint": `amqp://${login}host`, "amqp-exchange": exchange });
const uri = (text) => ({ "push-endpoint": text });
const beside = (password) => ({ "push-endpoint": "kafka://host", "user-name": "u", password });
const [OLD, NEW] = [amqp("u:old@"), amqp("u:new@")];

/** `record` is the status and reason of LoginCurrent. */
function topicWith(record?, confirmed?, arn = "arn") {
  const [status, reason] = record?.split(" ") ?? [];
  return {
    metadata: { namespace: "a", name: "t", annotations: confirmed ? { "keywake.dev/confirmed": confirmed } : {} },
    status: {
      arn: arn || undefined,
      conditions: record && [{ type: "LoginCurrent", status, reason, lastTransitionTime: ASKED }],
    },
  };
}
const brief = (record) => record && `${record.status} ${record.reason}`;

Deno.test("a step is owed whenever the gateway may go on using a former login", () => {
  const [RESTART, DRAIN, VERSION] = ["RestartRequired", "DrainRequired", "CephVersionUnknown"].map((each) =>
    `Unknown ${each}`
  );
  for (
    const [stored, wanted, situation, expected] of [
      [OLD, OLD, {}, undefined],
      [OLD, NEW, {}, RESTART],
      [OLD, amqp("other:old@"), {}, RESTART],
      [amqp(""), NEW, {}, RESTART],
      [OLD, amqp("u:old@", "other"), {}, RESTART],
      [uri("kafka://u@x:old@host"), uri("kafka://u@x:new@host"), {}, RESTART],
      [beside("o@ld"), beside("n@ew"), {}, RESTART],
      [NEW, NEW, { copies: [OLD] }, RESTART],
      [NEW, NEW, { copies: [OLD], record: "False RestartRequired" }, RESTART],
      [NEW, NEW, { record: "False RestartRequired" }, undefined],
      [OLD, NEW, { record: "True Confirmed" }, RESTART],
      [OLD, NEW, { record: RESTART }, undefined],
      // A new topic, and one that was removed on the gateway.
      [undefined, NEW, { copies: [], arn: "" }, undefined],
      [undefined, beside("n@ew"), { copies: [], arn: "" }, VERSION],
      [beside("n@ew"), beside("n@ew"), {}, undefined],
      [undefined, NEW, { copies: [NEW] }, undefined],
      [undefined, NEW, { copies: [], showsAttachments: false }, RESTART],
      [uri("http://u:old@host"), uri("http://u:new@host"), {}, undefined],
      [uri("http://u:old@host"), uri("http://u:new@host"), { persistent: true }, DRAIN],
      [uri("http://host/a"), uri("http://u:new@host/b"), { persistent: true }, undefined],
      [uri("http://u:old@host"), uri("http://host"), { persistent: true, record: "False RestartRequired" }, RESTART],
      // With no bucket.
      [OLD, NEW, { copies: [] }, "True NotAttached"],
      [OLD, NEW, { copies: [], showsAttachments: false }, RESTART],
      [OLD, NEW, { copies: [], persistent: true }, RESTART],
      [OLD, NEW, { copies: [], record: "False RestartRequired" }, RESTART],
      [NEW, NEW, { copies: [], record: "True NotAttached" }, undefined],
      [NEW, NEW, { record: "True NotAttached" }, RESTART],
    ]
  ) {
    const { copies = [stored], persistent = false, showsAttachments = true, record, arn } = situation;
    const held = (attributes) => ({ persistent, usage: usageOf(attributes) });
    const listing = {
      topics: new Map(stored && [["t", held(stored)]]),
      attachments: new Map([["t", copies.map(held)]]),
      showsAttachments,
    };
    const owed = owedRecord(topicWith(record, undefined, arn), { usage: usageOf(wanted) }, listing, "t");
    assert.equal(brief(owed), expected, JSON.stringify([stored, wanted, situation]));
  }
});

/** A gateway whose topic "other" has these attributes. */
function listingWith(attributes, { isAttached = true, showsAttachments = true } = {}) {
  const held = { arn: "arn:other", usage: usageOf(attributes) };
  const attachments = new Map([["other", isAttached ? [held] : []]]);
  return { topics: new Map([["other", held]]), attachments, showsAttachments };
}

Deno.test("topics that would open one AMQP connection differently hold each other up", () => {
  const at = (text) => ({ ...NEW, ...uri(text) });
  const newer = { isAttached: false, showsAttachments: false };
  for (
    const [other, situation, expected] of [
      [NEW, {}, []],
      [at("amqp://u:%6Eew@host"), {}, []],
      [OLD, {}, ["other"]],
      [amqp("u:new@", "other"), {}, ["other"]],
      [at("amqp://u:old@host:5672/%2f"), {}, ["other"]],
      [at("amqp://u:old@host/vhost"), {}, []],
      [at("amqps://u:old@host"), {}, []],
      [at("amqp://u:old@HOST"), {}, []],
      [OLD, { isAttached: false }, []],
      [OLD, newer, ["other"]],
      [amqp("u:old@", "other"), newer, []],
    ]
  ) assert.deepEqual(sharersOf("t", usageOf(NEW), listingWith(other, situation)), expected, JSON.stringify(other));
  assert.deepEqual([["a"], ["a", "b"]].map((sharers) => sharing(sharers, ["a"]).state), ["Pending", "Blocked"]);
});

Deno.test("a new topic owes a restart only if the gateway may hold a connection with another login", () => {
  const asked = Date.parse(ASKED);
  const seen = (attributes, at, restart?) => {
    const sightings = new Sightings();
    sightings.note("ceph", listingWith(attributes), at);
    if (restart) sightings.forget("ceph", restartIn(topicWith(restart), topicWith("True Confirmed")) ?? 0);
    return { sightings: sightings.on("ceph") };
  };
  const listing = { topics: new Map(), attachments: new Map([["t", [{ usage: usageOf(NEW) }]]]) };
  for (
    const [connection, record, owes] of [
      [seen(NEW, 0), undefined, false],
      [seen(OLD, 0), undefined, true],
      [seen(OLD, asked + 999), "False RestartRequired", false],
      [seen(OLD, asked + 1000), "False RestartRequired", true],
      [seen(OLD, asked, "False RestartRequired"), undefined, false],
      [seen(OLD, asked + 1000, "False RestartRequired"), undefined, true],
      [seen(OLD, asked, "False DrainRequired"), undefined, true],
      [{ peers: [topicWith("False RestartRequired")] }, undefined, true],
      [{ peers: [topicWith("True Confirmed"), topicWith()] }, undefined, false],
    ]
  ) {
    const known = { sightings: [], peers: [], ...connection };
    const owed = owedRecord(topicWith(record, undefined, ""), { usage: usageOf(NEW) }, listing, "t", known);
    assert.equal(brief(owed), owes ? "Unknown RestartRequired" : undefined, JSON.stringify([connection, record]));
  }
});

Deno.test("only the time of the open request confirms it, and no two requests share a time", () => {
  const NEXT = "2030-01-01T00:00:01Z";
  for (
    const [record, confirmed, now, expected, state] of [
      ["Unknown RestartRequired", undefined, NEXT, "False RestartRequired", "Pending"],
      ["Unknown RestartRequired", ASKED, NEXT, "False RestartRequired", "Pending"],
      ["Unknown RestartRequired", undefined, ASKED, "Unknown RestartRequired", "Pending"],
      ["Unknown RestartRequired", NEXT, NEXT, "Unknown RestartRequired", "Pending"],
      ["False RestartRequired", "true", NEXT, "False RestartRequired", "Blocked"],
      ["False RestartRequired", NEXT, NEXT, "False RestartRequired", "Blocked"],
      ["False RestartRequired", ` "${ASKED.toLowerCase()}"\r\n`, NEXT, "True Confirmed", "Pending"],
      ["True Confirmed", undefined, NEXT, "True Confirmed", undefined],
      // The login that needed Ceph 19.2.3 was given up.
      ["False CephVersionUnknown", undefined, NEXT, undefined, "Blocked"],
    ]
  ) {
    const topic = topicWith(record, confirmed);
    const next = nextRecord(topic, { usage: usageOf(NEW) }, Date.parse(now));
    assert.deepEqual([brief(next), unconfirmed(topic)?.state], [expected, state], `${record} ${confirmed} ${now}`);
  }
  assert.equal(unconfirmed(topicWith("True NotAttached"), true).state, "Pending");
});

Deno.test("a gateway that lists a topic's policy is Ceph 19 or newer", () => {
  const page = (more) =>
    `<ListTopicsResponse><ListTopicsResult><Topics><member><Name>t</Name><TopicArn>a</TopicArn>${more}<EndPoint>` +
    "<EndpointAddress/><EndpointArgs/></EndPoint></member></Topics></ListTopicsResult></ListTopicsResponse>";
  assert.deepEqual(["", "<Policy></Policy>"].map((more) => parsePage(page(more)).entries[0].isOlderCeph), [
    true,
    false,
  ]);
});
