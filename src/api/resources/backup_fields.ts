import * as v from "valibot";
import { UserError } from "../../errors.ts";
import { parseDuration } from "../duration.ts";
import { isLabelKey, isLabelValue } from "../names.ts";
import { quote } from "../text.ts";
import { described, nonEmpty, objectName, openApi, optional, parsedBy, whole } from "./fields.ts";

// Fields that several of the backup resources have.

export const count = v.pipe(whole, v.minValue(0));

export const timeout = parsedBy((text) => {
  const milliseconds = parseDuration(text);
  if (milliseconds < 1000) throw new UserError("every run has a deadline; give at least 1s");
  return milliseconds;
});

export const DEFAULT_TIMEOUT = "6h";

/** The script in the Job splits lists at line breaks, and restic would take a stray one as part of a pattern. */
export const isLine = v.check(
  (text: string) => text !== "" && !/\p{Cc}/u.test(text),
  "give one line of text for each entry",
);

const line = v.pipe(v.string(), v.maxLength(1024), v.trim(), isLine);

export const lines = v.pipe(v.array(line), v.maxLength(200));

export const quantity = v.pipe(v.unknown(), openApi({ "x-kubernetes-int-or-string": true }));

const PodSecurityContext = v.object({
  runAsUser: optional("The user that restic runs as. The default is root, who can read every file.", count),
  runAsGroup: optional("Its group.", count),
  runAsNonRoot: optional("Refuse to run as root. It needs runAsUser.", v.boolean()),
  supplementalGroups: optional("More groups.", v.array(count)),
  fsGroup: optional("The group that Kubernetes gives the volumes that the Job writes to.", count),
  fsGroupChangePolicy: optional(
    "When it does so. The default is OnRootMismatch.",
    v.picklist(["Always", "OnRootMismatch"]),
  ),
  seLinuxOptions: optional("The SELinux user, role, type and level.", v.record(v.string(), v.string())),
  seccompProfile: optional("The seccomp type, by default RuntimeDefault.", v.record(v.string(), v.string())),
});

const Resources = v.object({
  requests: optional("What the container is sure to get.", v.record(v.string(), quantity)),
  limits: optional("What it may use at most.", v.record(v.string(), quantity)),
});

const Toleration = v.object({
  key: optional("The taint's key.", v.string()),
  operator: optional("How the value is compared.", v.picklist(["Equal", "Exists"])),
  value: optional("The taint's value.", v.string()),
  effect: optional("The taint's effect.", v.string()),
  tolerationSeconds: optional("How long the pod stays on a node that gets the taint.", whole),
});

const Labels = v.pipe(
  v.record(v.string(), v.string()),
  v.check(
    (labels) => Object.entries(labels).every(([key, value]) => isLabelKey(key) && isLabelValue(value)),
    'give labels, such as "example.com/tier: backup", with values of at most 63 letters, digits, "-", "_" and "."',
  ),
);

/** keywake and the Job controller find their pods by these. */
const RESERVED_LABEL = /^(keywake\.dev\/|batch\.kubernetes\.io\/|(job-name|controller-uid)$)/;

const Named = v.object({ name: described("Its name.", objectName) });

/** For the Jobs' pods. Each field that a BackupConfiguration or RestoreSession leaves out is its Repository's. */
export const POD_FIELDS = {
  podSecurityContext: optional("As in a Pod, for the Jobs. A Repository's is the default.", PodSecurityContext),
  resources: optional("As in a container, for the Jobs. A Repository's are the default.", Resources),
  serviceAccountName: optional("The Jobs' ServiceAccount, which must consent by keywake.dev/backups-for.", objectName),
  podLabels: optional(
    "More labels for the Jobs' pods.",
    v.pipe(
      Labels,
      v.check(
        (labels) => !Object.keys(labels).some((key) => RESERVED_LABEL.test(key)),
        "keywake and the Job controller set their own labels; leave those out",
      ),
    ),
  ),
  nodeSelector: optional("As in a Pod, for the Jobs.", Labels),
  tolerations: optional("As in a Pod, for the Jobs.", v.array(Toleration)),
  priorityClassName: optional("As in a Pod, for the Jobs.", objectName),
  imagePullSecrets: optional("As in a Pod, for the Jobs.", v.array(Named)),
};

export type PodSettings = v.InferOutput<v.ObjectSchema<typeof POD_FIELDS, undefined>>;

const KeyRef = v.object({
  ...Named.entries,
  key: described("The key.", v.pipe(nonEmpty(253), v.trim())),
  optional: optional("The object or the key may be missing.", v.boolean()),
});

const Variable = v.pipe(
  v.object({
    name: described("Its name.", v.pipe(nonEmpty(253), v.trim())),
    value: optional("Its value.", v.string()),
    valueFrom: optional(
      "Where its value comes from.",
      v.object({
        secretKeyRef: optional("A key of a Secret.", KeyRef),
        configMapKeyRef: optional("A key of a ConfigMap.", KeyRef),
      }),
    ),
  }),
  v.check(
    ({ value, valueFrom: from }) =>
      !from || [value, from.secretKeyRef, from.configMapKeyRef].filter(Boolean).length === 1,
    "give one of value, valueFrom.secretKeyRef and valueFrom.configMapKeyRef",
  ),
);

export const image = v.pipe(line, v.check((text) => !/\s/.test(text), "an image's name has no spaces"));
export const command = v.pipe(v.array(v.string()), v.minLength(1), v.maxLength(200));
export const env = optional("The command's variables, as in a container.", v.pipe(v.array(Variable), v.maxLength(200)));

/** Where a drill restores to, and what it runs there. */
export const SCRATCH_FIELDS = {
  size: optional('The size of the scratch space, such as "10Gi".', quantity),
  storageClassName: optional("Makes it an ephemeral claim of this class and size, and not an emptyDir.", v.string()),
  image: optional("The command's image. The default is restic's.", image),
  command: optional("Checks the restored files, which are in /data. It must exit with 0.", command),
  env,
};

export type Scratch = v.InferOutput<v.ObjectSchema<typeof SCRATCH_FIELDS, undefined>>;

/** What is wrong with a drill's fields as a whole. */
export function scratchChecks<T extends Scratch>() {
  return [
    v.check<T, string>(({ size, storageClassName }) => !storageClassName || !!size, "storageClassName needs size"),
    v.check<T, string>(({ image, env, command }) => !!command || !(image || env), "image and env need a command"),
  ] as const;
}

export const allowOtherOwners = optional("Succeeds though owners or modes could not be restored.", v.boolean());

/** A time without a zone is refused: a guess could be off by several backups. */
export function parseTime(text: string): string {
  const iso = text.toUpperCase().replace(/^(\S{10}) +/, "$1T").replaceAll(" ", "").replace(/UTC$/, "Z");
  const [, day] = /^(\d{4}-\d\d-\d\d)T\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:?\d\d)$/.exec(iso) ?? [];
  if (day !== undefined && !Number.isNaN(Date.parse(iso)) && new Date(day).toISOString().startsWith(day)) {
    // Times are compared as text, so the zone must not move one out of the years with four digits.
    const utc = new Date(iso).toISOString();
    if (/^\d/.test(utc)) return utc;
  }
  throw new UserError(`${quote(text)} is not a time with a zone; write it as "2026-03-01T04:00:00Z" or "…+01:00"`);
}

/** A path inside a volume, without a slash at either end. The volume itself is the empty path. */
export function parsePath(text: string): string {
  const parts = text.split("/").filter((part) => part !== "" && part !== ".");
  if (parts.includes("..")) throw new UserError('give a path inside the volume, without ".."');
  return parts.join("/");
}

/** What a backup or a restore of one volume records. */
export const RUN_FIELDS = {
  snapshot: optional("The snapshot's ID.", v.string()),
  files: optional("How many files.", whole),
  bytes: optional("Their size.", whole),
  duration: optional("How long restic took.", v.string()),
};

export const SESSION_PHASES = ["Pending", "Running", "Succeeded", "Failed"] as const;
export type SessionPhase = typeof SESSION_PHASES[number];
