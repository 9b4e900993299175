import { REPOSITORY } from "../../api/resources/repository.ts";
import { readFlags } from "../flag.ts";
import { SNAPSHOTS_FLAGS, SUBJECT_FLAGS } from "../flags.ts";
import type { Query } from "../query.ts";
import { renderSnapshots } from "../render/snapshots.ts";
import { withService } from "../service/open.ts";
import { subjectOf } from "../subject.ts";

export const SNAPSHOTS: Query = {
  name: "snapshots",
  description: "List a Repository's snapshots",
  epilogue: `
It runs restic in a Job beside the Repository, so it needs the right to create Jobs and read pods' logs there, and
neither restic nor the store's credentials. With --server, keywake runs the Job. The exit code is 1 if a snapshot
cannot be loaded.

Example:
  keywake snapshots repository/offsite -n ledger`,
  takesObject: [REPOSITORY],
  flags: [SUBJECT_FLAGS, SNAPSHOTS_FLAGS],
  async run(invocation) {
    const named = subjectOf(invocation, REPOSITORY);
    const options = { ...readFlags(SNAPSHOTS_FLAGS, invocation.given, {}), onProgress: invocation.showProgress };
    const listed = await withService(invocation, (service) => service.snapshots(named, options));
    return { json: listed, lines: renderSnapshots(listed, invocation), exitCode: listed.complete ? 0 : 1 };
  },
};
