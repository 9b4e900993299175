// Lists a repository's snapshots. The list is too long for a termination message, so this runs a Job and reads its log.
import { randomUUID } from "node:crypto";
import { type Kind, transform } from "../api/kind.ts";
import { CLAIM } from "../api/kinds/core.ts";
import { JOB } from "../api/kinds/jobs.ts";
import { POD, RESTIC_JOB_LABEL } from "../api/kinds/pods.ts";
import type { KubeObject } from "../api/object.ts";
import { describe, type Ref } from "../api/ref.ts";
import { REPOSITORY } from "../api/resources/repository.ts";
import { UserError } from "../errors.ts";
import { createWrite } from "../kube/api.ts";
import { ignoring } from "../kube/errors.ts";
import type { ServerApi } from "../kube/server_api.ts";
import { distrustedBy, jobBody, settingsIn } from "../model/backup/job.ts";
import { locationOf } from "../model/backup/location.ts";
import { nameFor, PASSWORD_KEY } from "../model/backup/names.ts";
import { placementFor } from "../model/backup/placement.ts";
import { parseReport } from "../model/backup/report.ts";
import { podOf, progressOf } from "../model/backup/run.ts";
import { conditionOf } from "../model/status.ts";
import { SYSTEM_CLOCK } from "../time.ts";
import type { Snapshots } from "./snapshots_schema.ts";

const POLL_INTERVAL = 300;
/** Kubernetes deletes the Job after this long, in case it fails or the command is interrupted. */
const TIME_TO_LIVE_SECONDS = 300;

interface ListingOptions {
  image: string;
  timeout: number;
  onProgress?(text: string): void;
}

/** Resolves to `undefined` if there is no such Repository. */
export async function listSnapshots(
  api: ServerApi,
  object: Ref,
  options: ListingOptions,
): Promise<Snapshots | undefined> {
  const raw = await api.discover(REPOSITORY) && await api.get(REPOSITORY, object.namespace, object.name);
  if (!raw) return undefined;
  const repository = transform(REPOSITORY, raw);
  const { metadata: { namespace, uid }, spec, status } = repository;
  const subject = describe(object);
  // Check the right to read logs before starting a Job. RBAC refuses before the API server looks for the pod.
  await api.log({ namespace, name: "keywake-no-such-pod" }).catch(ignoring(404));
  if (!spec || !status.id || !status.passwordSecret) {
    const cause = repository.problem ?? conditionOf(repository)?.message ??
      "check that keywake's backup controller is on";
    throw new UserError(`${subject} has not been opened yet: ${cause}`);
  }
  async function list<T extends KubeObject>(kind: Kind<T>, labelSelector?: string): Promise<T[]> {
    const found: T[] = [];
    await api.list(kind, { namespace, labelSelector }, (raw) => found.push(transform(kind, raw)));
    return found;
  }
  const [pvcs, pods] = spec.pvc ? [await list(CLAIM), await list(POD)] : [[], []];
  const placement = placementFor({ pvcs, pods }, [spec.pvc?.name]);
  if ("state" in placement) throw new UserError(`${subject}: ${placement.message}`);

  const name = nameFor(repository.metadata.name, "list", randomUUID());
  const { passwordSecret } = status;
  const [location, distrusted] = [locationOf(namespace, spec), distrustedBy("find", status)];
  const body = jobBody({ spec, location, passwordSecret, image: options.image, distrusted }, {
    name,
    work: { task: "find" },
    mode: "shared",
    password: PASSWORD_KEY,
    deadline: options.timeout,
    placement,
    settings: settingsIn(spec),
  });
  const expiring = { ...body, spec: { ...body.spec, ttlSecondsAfterFinished: TIME_TO_LIVE_SECONDS } };
  await api.write(createWrite(JOB, { namespace, name }, expiring));
  const selector = `${RESTIC_JOB_LABEL}=${name}`;
  for (;; await SYSTEM_CLOCK.sleep(POLL_INTERVAL)) {
    const run = { name, job: (await list(JOB, selector))[0], pods: await list(POD, selector) };
    const [pod, now] = [podOf(run), SYSTEM_CLOCK.now()];
    // Point to the log instead of quoting restic: its errors may hold a Secret's value, which this command cannot
    // redact.
    const errors = new Map([[
      pod?.metadata.name ?? "",
      `for 5 minutes, see "kubectl logs -n ${namespace} job/${name}"`,
    ]]);
    const progress = progressOf(run, { pvcs, errors, result: { now, reached: (time) => time <= now } });
    if (progress.state === "failed") throw new UserError(`${subject}: ${progress.condition.message}`);
    if (progress.state === "active") options.onProgress?.(progress.condition.message ?? "");
    else if (progress.state === "absent" || !pod || !run.job) {
      throw new UserError(`Job ${name} or its pod was deleted; try again`);
    } else if (run.job.complete) {
      const { rows } = parseReport(await api.log(pod.metadata));
      await api.write({ verb: "delete", kind: JOB, preconditions: run.job.metadata }).catch(ignoring(403, 404, 409));
      if (rows.length === progress.report.snapshots) {
        return { object, uid, snapshots: rows, complete: !progress.report.errors[0] };
      }
      throw new UserError(`The node has kept only part of Job ${name}'s log; list ${subject} with restic itself`);
    }
  }
}
