import assert from "node:assert/strict";
import { transform } from "../../../../src/api/kind.ts";
import { BACKUP_CONFIGURATION } from "../../../../src/api/resources/backup_configuration.ts";
import { REPOSITORY } from "../../../../src/api/resources/repository.ts";
import { RESTORE_SESSION } from "../../../../src/api/resources/restore_session.ts";
import { locationOf } from "../../../../src/model/backup/location.ts";
import { nameFor } from "../../../../src/model/backup/names.ts";
import { scheduleOf } from "../../../../src/controllers/backup/schedule.ts";

const metadata = { name: "x", uid: "u", resourceVersion: "1" };
const repository = (spec) => transform(REPOSITORY, { metadata, spec: { secretRef: { name: "s" }, ...spec } });
const target = { kind: "sts", name: "db" };
const configuration = (spec) =>
  transform(BACKUP_CONFIGURATION, { metadata, spec: { repository: "r", target, ...spec } });
const dump = { image: "postgres", command: ["pg_dump"] };
const restore = (spec) => transform(RESTORE_SESSION, { metadata, spec: { repository: "r", target, ...spec } });

Deno.test("specs are read as people type them", () => {
  assert.equal(repository({ url: " S3:https://h/b\r\n" }).spec.url, "s3:https://h/b");
  for (const url of ["sftp:me@host:/srv", "sftp://me@host:22//srv", "b2:bucket:path"]) {
    assert.equal(repository({ url }).spec.url, url);
  }
  assert.equal(repository({ pvc: { name: "Store ", path: "/a//b/" } }).spec.pvc.path, "a/b");
  assert.deepEqual(configuration({ exclude: ["*.tmp\r\n"] }).spec.exclude, ["*.tmp"]);
  assert.deepEqual(restore({ include: ["/a/b/", "./c\r\n", "d "] }).spec.include, ["a/b", "c", "d "]);
  assert.equal(restore({ snapshot: "Latest" }).spec.snapshot, "latest");
  for (const before of ["2026-03-01T05:00:00+01:00", "2026-03-01 04:00 UTC", "2026-03-01t04:00:00z"]) {
    assert.equal(restore({ before }).spec.before, "2026-03-01T04:00:00.000Z");
  }
});

Deno.test("a spec that would lose data or leak a password is refused with the fix", () => {
  const cases = [
    [repository({ url: "/srv/restic" }), /spec.url: .*use pvc/],
    [repository({ url: "local:/srv" }), /use pvc/],
    [repository({ url: "https://host/bucket" }), /s3:https:/],
    [repository({ url: "rest:https://me:hunter2@host/" }), /^(?!.*hunter2).*RESTIC_REST_PASSWORD/],
    [repository({ url: "rest:https://me:hun/ter2@host/" }), /RESTIC_REST_PASSWORD/],
    [repository({ pvc: { name: "a", path: "../tmp" } }), /inside the volume/],
    [configuration({ retention: { keepLast: 0 } }), /would keep nothing/],
    [configuration({ exclude: [" "] }), /spec.exclude.0: give one line/],
    [configuration({ timeout: "0s" }), /deadline/],
    [configuration({ target: { kind: "Job", name: "a" } }), /give one of Deployment/],
    ...["5", "0.05", "101%", "-1%"].map((
      checkReadData,
    ) => [repository({ url: "s3:h/b", checkReadData }), /such as "5%"/]),
    [configuration({ dump }), /either target or dump/],
    [configuration({ target: undefined, dump: { ...dump, fileName: "../db.sql" } }), /no plain file name/],
    [
      configuration({ target: undefined, dump: { ...dump, env: [{ name: "A", valueFrom: {} }] } }),
      /env.0: give one of/,
    ],
    [configuration({ drill: { schedule: "@daily", storageClassName: "fast" } }), /needs size/],
    [configuration({ drill: { schedule: "@daily", image: "postgres" } }), /need a command/],
    [configuration({ podLabels: { "keywake.dev/restic-mode": "shared" } }), /their own labels/],
    [configuration({ nodeSelector: { "a b": "c" } }), /give labels/],
    [restore({ include: ["/"] }), /whole volume/],
    [restore({ include: ["a/../../b"] }), /inside the volume/],
    [restore({ target: undefined, scratch: {} }), /scratch needs source/],
    [restore({ before: "2026-03-01 04:00" }), /with a zone/],
    [restore({ before: "2026-02-30T04:00:00Z" }), /with a zone/],
    [restore({ snapshot: "--delete" }), /names no snapshot/],
    [restore({ snapshot: "0123abcd", before: "2026-03-01T04:00:00Z" }), /not both/],
  ];
  for (const [{ problem = "" }, expected] of cases) assert.match(problem, expected);
});

Deno.test("a schedule follows its time zone, through both changes of the clock", () => {
  const cases = [
    ["0 3 * * *", "UTC", "2026-03-01T03:00Z", "2026-03-02T03:00Z"],
    [" 0  3 * * SUN ", "asia/tokyo", "2026-03-02T00:00Z", "2026-03-07T18:00Z"],
    ["@Daily", "America/New_York", "2026-03-01T00:00Z", "2026-03-01T05:00Z"],
    ["5/15 * ? * *", "UTC", "2026-03-01T00:06Z", "2026-03-01T00:20Z"],
    ["30 2 * * *", "Europe/Berlin", "2026-03-28T12:00Z", "2026-03-29T01:00Z"],
    ["30 2 * * *", "Europe/Berlin", "2026-10-25T00:30:01Z", "2026-10-26T01:30Z"],
  ];
  for (const [schedule, timeZone, after, next] of cases) {
    assert.deepEqual(new Date(scheduleOf({ schedule, timeZone })(Date.parse(after))), new Date(next), schedule);
  }
});

Deno.test("the next time of a schedule is always in the future, also in the hour that comes twice", () => {
  const schedule = scheduleOf({ schedule: "*/10 * * * *", timeZone: "Europe/Berlin" });
  for (let time = Date.parse("2026-10-24T23:00Z"); time < Date.parse("2026-10-25T03:00Z"); time += 7 * 60_000) {
    assert.ok(schedule(time) > time, new Date(time).toISOString());
  }
});

Deno.test("a schedule that is unclear or never comes is refused with the fix", () => {
  const cases = [
    ["0 0 3 * * *", "UTC", /five fields/],
    ["2026-03-01T04:00:00", "UTC", /five fields/],
    ["CRON_TZ=UTC 0 3 * * *", "UTC", /spec.timeZone/],
    ["61 * * * *", "UTC", /no schedule/],
    ["0 0 30 2 *", "UTC", /does not exist/],
    ["0 3 * * *", "Mars/Olympus", /spec.timeZone: .*Europe\/Berlin/],
  ];
  for (const [schedule, timeZone, expected] of cases) {
    assert.match(scheduleOf({ schedule, timeZone }).message, expected);
  }
});

Deno.test("locations that may be one share a group, and those that surely are share an ID", () => {
  const base = locationOf("a", { url: "s3:https://host/bucket/x" });
  const cases = [
    ["s3:HOST:443/bucket/x/", true, true],
    ["s3:http://host.svc:9000/bucket/x", false, true],
    ["s3:https://host/bucket/y", false, false],
  ];
  for (const [url, ...expected] of cases) {
    const { id, group } = locationOf("b", { url });
    assert.deepEqual([id === base.id, group === base.group], expected, url);
  }
  assert.deepEqual(locationOf("a", { url: "sftp://me@host:22//srv" }), locationOf("a", { url: "sftp:host:/srv" }));
});

Deno.test("a Job's name is a valid host name, and long names stay apart", () => {
  const names = ["a.".repeat(120) + "1", "a.".repeat(120) + "2"].map((name) => nameFor(name, "backup", name));
  for (const name of names) assert.match(name, /^[a-z][-a-z0-9]{1,61}[a-z0-9]$/);
  assert.notEqual(...names);
});
