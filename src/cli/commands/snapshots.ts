import { kindSpelled, transform } from "../../api/kind.ts";
import { REPOSITORY } from "../../api/resources/repository.ts";
import { quote } from "../../api/text.ts";
import { UserError } from "../../errors.ts";
import { hasCode } from "../../kube/errors.ts";
import { withCluster } from "../cluster.ts";
import { readFlags } from "../flag.ts";
import { SNAPSHOTS_FLAGS, SUBJECT_FLAGS } from "../flags.ts";
import type { Query } from "../query.ts";
import { renderSnapshots } from "../render/snapshots.ts";
import { notFound, parseSubject } from "../subject.ts";

export const SNAPSHOTS: Query = {
  name: "snapshots",
  description: "List a Repository's snapshots",
  epilogue: `
It runs restic in a Job beside the Repository, so it needs the right to create Jobs and read pods' logs there, and
neither restic nor the store's credentials. The exit code is 1 if a snapshot cannot be loaded.

Example:
  keywake snapshots repository/offsite -n ledger`,
  takesObject: [REPOSITORY],
  flags: [SUBJECT_FLAGS, SNAPSHOTS_FLAGS],
  run({ args, given, env, paint, showProgress }) {
    const { spelling, name } = parseSubject(args, REPOSITORY);
    if (!kindSpelled(spelling, [REPOSITORY])) {
      throw new UserError(`Only a Repository has snapshots, not ${quote(spelling)}; write repository/NAME`);
    }
    const [{ namespace }, { timeout }] = [readFlags(SUBJECT_FLAGS, given, env), readFlags(SNAPSHOTS_FLAGS, given, {})];
    return withCluster(given, env, async ({ api, settings, defaultNamespace }) => {
      const object = { kind: REPOSITORY.kind, namespace: namespace ?? defaultNamespace, name };
      const raw = await api.discover(REPOSITORY) && await api.get(REPOSITORY, object.namespace, name);
      if (!raw) throw notFound(object);
      const repository = transform(REPOSITORY, raw);
      const { listSnapshots } = await import("../../query/snapshots.ts");
      const options = { image: settings.resticImage, timeout, onProgress: (text: string) => showProgress?.(text) };
      const listing = await listSnapshots(api, repository, options).catch((error) => {
        if (!hasCode(error, 403)) throw error;
        const rights = `create, list and delete Jobs, and to list pods and get pods/log, in ${object.namespace}`;
        throw new UserError(`${error.message}; listing snapshots takes the right to ${rights}`);
      });
      const lines = renderSnapshots(listing, repository.metadata.uid, paint);
      return { json: { object, ...listing }, lines, exitCode: listing.complete ? 0 : 1 };
    });
  },
};
