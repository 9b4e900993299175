import * as v from "valibot";
import { UserError } from "../../errors.ts";
import { parseDuration } from "../duration.ts";
import { openApi, optional, parsedBy, whole } from "./fields.ts";

/** Fields that several of the backup resources have. */

export const count = v.pipe(whole, v.minValue(0));

export const timeout = parsedBy((text) => {
  const milliseconds = parseDuration(text);
  if (milliseconds < 1000) throw new UserError("every run has a deadline; give at least 1s");
  return milliseconds;
});

export const DEFAULT_TIMEOUT = "6h";

/** The script in the Job splits lists at line breaks, and restic would take a stray one as part of a pattern. */
const line = v.pipe(
  v.string(),
  v.maxLength(1024),
  v.trim(),
  v.check((text) => text !== "" && !/\p{Cc}/u.test(text), "give one line of text for each entry"),
);

export const lines = v.pipe(v.array(line), v.maxLength(200));

export const quantity = v.pipe(v.unknown(), openApi({ "x-kubernetes-int-or-string": true }));

const PodSecurityContext = v.object({
  runAsUser: optional("The user that restic runs as. The default is root, who can read every file.", count),
  runAsGroup: optional("Its group.", count),
  runAsNonRoot: optional("Refuse to run as root. It needs runAsUser.", v.boolean()),
  supplementalGroups: optional("More groups.", v.array(count)),
  fsGroup: optional("The group that Kubernetes gives the volumes that the Job writes to.", count),
  fsGroupChangePolicy: optional("When it does so.", v.picklist(["Always", "OnRootMismatch"])),
  seLinuxOptions: optional("The SELinux user, role, type and level.", v.record(v.string(), v.string())),
  seccompProfile: optional("The seccomp type, by default RuntimeDefault.", v.record(v.string(), v.string())),
});

const Resources = v.object({
  requests: optional("What the container is sure to get.", v.record(v.string(), quantity)),
  limits: optional("What it may use at most.", v.record(v.string(), quantity)),
});

export const POD_FIELDS = {
  podSecurityContext: optional("As in a Pod, for the Jobs. A Repository's is the default.", PodSecurityContext),
  resources: optional("As in a container, for the Jobs. A Repository's are the default.", Resources),
};

export type PodSettings = v.InferOutput<v.ObjectSchema<typeof POD_FIELDS, undefined>>;

/** What a backup or a restore of one volume records. */
export const RUN_FIELDS = {
  snapshot: optional("The snapshot's ID.", v.string()),
  files: optional("How many files.", whole),
  bytes: optional("Their size.", whole),
  duration: optional("How long restic took.", v.string()),
};

export const SESSION_PHASES = ["Pending", "Running", "Succeeded", "Failed"] as const;
export type SessionPhase = typeof SESSION_PHASES[number];
