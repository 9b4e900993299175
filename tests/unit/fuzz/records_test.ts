// What keywake and its Jobs have written, and read back after it was edited or cut.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import * as fc from "fast-check";
import { isStored } from "../../../src/api/annotations/field.ts";
import { CARRIERS } from "../../../src/api/annotations/read.ts";
import { ROTATION } from "../../../src/api/annotations/rotation.ts";
import { LAST_GOOD } from "../../../src/api/annotations/staging.ts";
import { parseReport, resultOf } from "../../../src/model/backup/report.ts";
import { DigestKey } from "../../../src/model/keyring.ts";
import { recordRef, recordsOf, recordWrite } from "../../../src/model/rotation/records.ts";
import { keeping, lastGoodRef, openLastGood } from "../../../src/model/staging/last_good.ts";
import { parseContent } from "../../../src/runtime/cache/fingerprint.ts";
import { loadReconciler } from "../../support/caches.ts";
import { damaged, fuzz, mutated, parsedWith } from "../../support/fuzz.ts";
import { releases } from "../../support/releases/fixtures.ts";

const AT = "2027-01-02T03:04:05.678Z";
const SECOND = 1_798_859_045;
const KEY = new DigestKey("the key of this installation");
const SOURCE = { kind: "Secret", namespace: "platform", name: "db" };
const CONTENT = parseContent({ metadata: {}, type: "Opaque", data: { password: "b25l" } }).fingerprint;
const MARK = { v: 1, name: "db", at: "platform/db" };

const OPEN_ROTATION = {
  ...{ v: 1, source: "Secret/platform/db", number: 2, began: AT, writtenAt: SECOND, keys: ["a"], digest: "d" },
  ...{ consumers: { total: 2, done: 1, failed: 1 }, failed: ["Deployment/shop/web"], proved: [], approved: false },
};
const RECORD = recordRef(OPEN_ROTATION, "keywake");
const SEALED_ROTATION = recordWrite(OPEN_ROTATION, RECORD, undefined, KEY).body.metadata.annotations[ROTATION];
const SEALED_VALUE =
  keeping(SOURCE, CONTENT, undefined, { since: AT, rotation: 3 }, KEY).metadata.annotations[LAST_GOOD];

const STORE = {
  ...{ ...MARK, target: "db", type: "Opaque", number: 2, requested: 3, schedule: { text: "@daily UTC", after: AT } },
  run: {
    ...{ step: "land", began: AT, since: AT, landed: { at: AT, writtenAt: SECOND } },
    failed: { times: 1, at: AT, reason: "r", job: "j" },
  },
  last: { number: 1, ended: AT, outcome: "Rotated", revoked: true },
};
const BASELINE = {
  ...{ v: 1, key: "k", template: "t", reads: "r", lists: "l" },
  objects: { "Secret/db": { digest: "d", since: SECOND, checked: SECOND } },
  cached: { "Secret/db": { replaced: { at: SECOND } } },
};

/** Valid records by annotation: what the releases stored, and one of each kind that they lack. */
const RECORDS = Map.groupBy([
  ...releases().flatMap(({ folder }) =>
    [...readFileSync(`${folder}/cluster.yaml`, "utf8").matchAll(/keywake\.dev\/([-\w]+): '(\{.*)'$/gm)]
      .map(([, name, text]) => [name, JSON.parse(text)])
  ),
  ["rotation", JSON.parse(SEALED_ROTATION)],
  ["last-good", JSON.parse(SEALED_VALUE)],
  ["released", { v: 1, for: "Deployment/web", source: "s", copy: "c" }],
  ["templated", { ...MARK, inputs: [{ kind: "Secret", name: "a", reads: [["a", "*"]] }] }],
  ["rotated", { ...MARK, keys: ["a"], number: 2, underWay: true }],
  ["store", STORE],
  ["destinations", { v: 1, destinations: [{ name: "ops", type: "slack", secret: "hook", since: AT }] }],
  ["notification", {
    ...{ v: 1, destination: "ops", origin: { ...SOURCE, uid: "1" } },
    notice: { id: "i", event: "landed", at: AT, object: SOURCE, title: "t", cause: "c", next: "n" },
  }],
], ([name]) => name);

const SCHEMAS = new Map(Object.values(CARRIERS).flatMap(Object.entries).filter(([, schema]) => isStored(schema)));

/** A record's text, damaged as text or in one field. */
function edited(records) {
  const texts = records.map((each) => JSON.stringify(each));
  return fc.oneof(
    mutated(texts, ['"x":1,', ',"landed":{}', "true"]),
    damaged(records).map((each) => JSON.stringify(each)),
    // The reader of an annotation trims more kinds of space than JSON allows.
    fc.tuple(fc.constantFrom(...texts), mutated([""])).map((parts) => parts.join("")),
  );
}

Deno.test("a damaged record is refused, or can be stored and read again", async () => {
  const cases = [...SCHEMAS].map(([name, schema]) => {
    const records = RECORDS.get(name).map(([, record]) => record);
    for (const record of records) assert.ok(parsedWith(schema, JSON.stringify(record)), name);
    return fc.tuple(fc.constant(name), edited(records.slice(-3)));
  });
  await fuzz(1000, fc.oneof(...cases), ([name, text]) => {
    const record = parsedWith(SCHEMAS.get(name), text);
    const again = record && parsedWith(SCHEMAS.get(name), JSON.stringify(record));
    assert.equal(JSON.stringify(again), JSON.stringify(record));
    return record;
  });
});

function assertTime(text) {
  assert.match(text, /^\d{4}-\d\d-\d\d[T ]\d\d:/);
  assert.ok(Number.isFinite(Date.parse(text)), text);
}

function assertCount(count = 0) {
  assert.ok(Number.isSafeInteger(count) && count >= 0, `${count} is no count`);
}

Deno.test("a store that opens has times and counts to reckon with", async () => {
  await fuzz(400, edited([STORE]), (text) => {
    const store = parsedWith(SCHEMAS.get("store"), text);
    if (store === undefined) return false;
    const { run, last, schedule } = store;
    [run?.began, run?.since, run?.landed?.at, run?.failed?.at, last?.ended, schedule?.after]
      .forEach((time = AT) => assertTime(time));
    [store.number, store.requested, run?.failed?.times, last?.number].forEach((count) => assertCount(count));
    return true;
  });
});

Deno.test("a baseline that opens has seconds that a Date can hold", async () => {
  await fuzz(300, edited([BASELINE]), (text) => {
    const baseline = parsedWith(SCHEMAS.get("baseline"), text);
    for (const { since = 0, checked = 0 } of Object.values(baseline?.objects ?? {})) {
      for (const second of [since, checked]) assert.ok(new Date(second * 1000).toJSON(), `${second}`);
    }
    return baseline;
  });
});

Deno.test("a record with a time or a count that is none is refused as edited", () => {
  for (
    const [name, record] of [
      // This one would end the overlap at once, and have the old value revoked.
      ["store", { ...STORE, run: { ...STORE.run, landed: { at: "soon", writtenAt: SECOND } } }],
      ["store", { ...STORE, run: { ...STORE.run, began: `true${AT}` } }],
      ["store", { ...STORE, schedule: { text: "@daily UTC", after: "" } }],
      ["store", { ...STORE, number: 0.5 }],
      ["store", { ...STORE, requested: 1e300 }],
      ["rotated", { ...MARK, keys: [], number: -1 }],
      ["baseline", { ...BASELINE, objects: { "Secret/db": { digest: "d", since: 1e13 } } }],
    ]
  ) assert.equal(parsedWith(SCHEMAS.get(name), JSON.stringify(record)), undefined, JSON.stringify(record));
});

Deno.test("a record with a number that overflows is refused", () => {
  for (const [name, schema] of SCHEMAS) {
    const text = JSON.stringify(RECORDS.get(name).at(-1)[1]);
    for (const { 0: digits, index } of text.matchAll(/(?<=":)\d+/g)) {
      const overflowing = `${text.slice(0, index)}1e999${text.slice(index + digits.length)}`;
      assert.equal(parsedWith(schema, overflowing), undefined, overflowing);
    }
  }
});

/** The records of rotations in a real cache, and a way to set the text of one. */
async function cachedRecords() {
  let records;
  const load = (context) => ({ watches: [{ informer: (records = recordsOf(context)).informer }] });
  const { put } = await loadReconciler({ name: "records", load });
  return {
    records,
    store: (text) => put({ kind: RECORD.kind, metadata: { ...RECORD, annotations: { [ROTATION]: text } } }),
  };
}

Deno.test("a seal is the HMAC of the JSON before it, and is void with any space after the record", async () => {
  const { records, store } = await cachedRecords();
  const text = JSON.stringify({ ...OPEN_ROTATION, seal: KEY.digest(RECORD, JSON.stringify(OPEN_ROTATION)) });
  for (const end of ["", " ", "\u00a0", "\u2028", "\ufeff"]) {
    store(text + end);
    assert.equal(records.of(OPEN_ROTATION.source, KEY).length, Number(end === ""));
  }
});

Deno.test("a rotation's record counts only as it was sealed", async () => {
  const { records, store } = await cachedRecords();
  await fuzz(400, edited([JSON.parse(SEALED_ROTATION)]), (text) => {
    store(text);
    assert.deepEqual(records.of(OPEN_ROTATION.source, KEY), text === SEALED_ROTATION ? [OPEN_ROTATION] : []);
    return text !== SEALED_ROTATION && records.objectsOf(OPEN_ROTATION.source).length > 0;
  });
});

Deno.test("a last good value opens only with the record that was sealed", async () => {
  await fuzz(300, edited([JSON.parse(SEALED_VALUE)]), (text) => {
    const keeper = { ref: lastGoodRef(SOURCE), object: { metadata: { annotations: { [LAST_GOOD]: text } } } };
    const opened = openLastGood(keeper, CONTENT, KEY);
    if (opened) assert.deepEqual(opened.record, JSON.parse(SEALED_VALUE));
    return opened;
  });
});

const TIME = "2027-01-02T03:04:05.123456789Z";
const REPORTS = [
  `series=${TIME} ab good c r 3 2048 - ${TIME} -\nlast=${TIME} 3 2048\nfall=\nwrote=yes\n` +
  'json={"snapshot_id":"cd","total_files_processed":3,"total_bytes_processed":9,"total_duration":1.5}\nreason=Done\n',
  `row=${TIME} ab bad - - - - - - a host\ngood=3\nwriter=${TIME} u h\nfiles=1\nseconds=2\nsnapshots=2\nreason=Done\n`,
  'error={"error":{"message":"denied"},"item":"/a"}\nlock={"time":"t","hostname":"h","pid":1}\nreason=Locked\n',
];

Deno.test("a damaged report of a Job gives only times and counts that a status can hold", async () => {
  await fuzz(800, mutated(REPORTS, ["\nlast=", "\nrow=", "\njson=", "e99", ".5"]), (message) => {
    const report = parseReport(message);
    const sized = [...report.rows, ...report.series, report.last ?? [], report.fall ?? []].flat();
    for (const { time } of [...sized, ...report.writers]) assertTime(time);
    for (const { files, bytes } of [...sized, report]) [files, bytes].forEach((count) => assertCount(count));
    [report.snapshots, report.size, report.removed].forEach((count) => assertCount(count));
    assert.match(resultOf(report).duration ?? "0s", /^(\d+(h|ms|m|s))+$/);
    // A restore must not choose among fewer snapshots than the Job has listed.
    const listed = message.split("\n").filter((line) => /^(row|series)=/.test(line));
    if (report.reason === "Done") assert.equal(report.rows.length + report.series.length, listed.length);
    return report.reason;
  });
});

Deno.test("a report with a damaged time is not of a success, and a damaged number is left out", () => {
  for (
    const [line, expected] of [
      ["last=\nfall=", { reason: "Done", last: undefined }],
      ["last=27-01-02T 3 2048", { reason: undefined }],
      ["series=", { reason: undefined, series: [] }],
      [`last=${TIME} x 1e99`, { reason: "Done", last: { time: TIME, files: 0, bytes: 0 } }],
      ["files=Infinity\nbytes=-1\nseconds=1e999", { files: 0, bytes: 0, seconds: 0 }],
      ['json={"snapshot_id":"a","total_files_processed":0.5}', { snapshot: "a", files: undefined }],
      ['json={"total_files_processed":3,"total_duration":1.5}\njson={"total_size":9}', {
        files: 3,
        seconds: 1.5,
        size: 9,
      }],
    ]
  ) {
    const report = parseReport(`${line}\nreason=Done\n`);
    for (const [field, value] of Object.entries(expected)) assert.deepEqual(report[field], value, line);
  }
});
