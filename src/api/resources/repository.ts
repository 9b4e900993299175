import * as v from "valibot";
import { UserError } from "../../errors.ts";
import { LONGEST_PERIOD, parseDuration } from "../duration.ts";
import { quote } from "../text.ts";
import { lines, parsePath, POD_FIELDS } from "./backup_fields.ts";
import { cel, described, message, objectName, optional, parsedBy, reason, time, whole } from "./fields.ts";
import { type ObjectOf, resourceKind } from "./resource.ts";

const BACKENDS = ["s3", "rest", "sftp", "b2", "azure", "gs", "swift", "rclone"];

/** No message quotes the URL, which may hold a password. */
function parseUrl(text: string): string {
  const [, backend = "", rest = ""] = /^(\w+):(\S.*)$/.exec(text) ?? [];
  if (!BACKENDS.includes(backend.toLowerCase())) {
    throw new UserError(
      `start it with one of ${BACKENDS.map((each) => `${each}:`).join(" ")} as in "s3:https://host/bucket"; ` +
        "a local folder would vanish with its pod, so use pvc for one",
    );
  }
  if (/^(\w+:)?\/\/[^/@]*:[^@]*@/.test(rest) || /^rest$/i.test(backend) && /^[^/@]*:[^/@]*@/.test(rest)) {
    throw new UserError(
      "it holds a password, which would show in every Job; put the login in the Secret, as RESTIC_REST_USERNAME " +
        "and RESTIC_REST_PASSWORD or the variables of your backend",
    );
  }
  return `${backend.toLowerCase()}:${rest}`;
}

function parsePercent(text: string): number {
  const [, digits] = /^(\d+([.,]\d+)?) *%$/.exec(text) ?? [];
  const percent = Number(digits?.replace(",", "."));
  if (percent <= 100) return percent;
  throw new UserError(`${quote(text)} is no share of the data; give one from "0%" to "100%", such as "5%"`);
}

const unchanged = (field: string) =>
  `has(self.${field}) == has(oldSelf.${field}) && (!has(self.${field}) || self.${field} == oldSelf.${field})`;

const Spec = v.pipe(
  v.object({
    url: optional('A restic location, such as "s3:https://s3.example.com/bucket/prefix".', parsedBy(parseUrl)),
    pvc: optional(
      "A PersistentVolumeClaim to keep the repository on, in place of url.",
      v.object({
        name: described("The claim's name.", objectName),
        path: optional("The repository's folder in the volume.", parsedBy(parsePath), "restic"),
      }),
    ),
    secretRef: described(
      "The Secret whose keys are restic's variables: RESTIC_PASSWORD, AWS_ACCESS_KEY_ID and so on.",
      v.object({ name: described("The Secret's name.", objectName) }),
    ),
    options: optional('Values for restic\'s --option, such as "s3.region=eu-west-1".', lines),
    checkInterval: optional(
      "How often restic check runs; 0s for never.",
      parsedBy((text) => parseDuration(text, LONGEST_PERIOD)),
      "168h",
    ),
    checkReadData: optional('The share of the data that each check reads, such as "5%".', parsedBy(parsePercent)),
    readOnly: optional("Only restores. keywake writes nothing to the repository, not even a lock.", v.boolean()),
    ...POD_FIELDS,
  }),
  v.check(({ url, pvc }) => (url === undefined) !== (pvc === undefined), "give either url or pvc"),
  cel(
    { rule: "has(self.url) != has(self.pvc)", message: "give either url or pvc" },
    {
      rule: `${unchanged("url")} && ${unchanged("pvc")}`,
      message: "the location cannot change; delete the Repository, which deletes no backup, and create it again",
    },
  ),
);

const TASKS = ["open", "unlock", "retire", "tidy", "check"] as const;
const task = described("What the Job does.", v.picklist(TASKS));
const names = v.array(v.string());

const Task = v.object({
  task,
  job: described("The Job's name.", v.string()),
  since: described("When it was decided.", time),
  input: described("The versions of the spec and the Secret that it works on.", v.string()),
  password: described("The key, in passwordSecret, of the password that it uses.", v.string()),
  others: optional("The keys of the earlier passwords.", names),
  host: optional("The dead Job whose lock it clears.", v.string()),
  discard: optional("The failed Jobs whose snapshots it removes.", names),
  subset: optional("The share of the data that a check reads, as restic writes it.", v.string()),
  session: optional("The BackupSession whose retention it applies.", v.string()),
});

const Failure = v.object({
  task,
  reason,
  message,
  time: described("When it last failed.", time),
  times: described("How often in a row.", whole),
  input: described("The versions of the spec and the Secret that it failed on.", v.string()),
});

const Writer = v.object({
  uid: described("That Repository's UID.", v.string()),
  time: described("When the snapshot was taken.", time),
  host: described("Its namespace and claim.", v.string()),
});

export const REPOSITORY = resourceKind({
  kind: "Repository",
  plural: "repositories",
  namespaced: true,
  description: "A restic repository. keywake creates it if there is none, and follows changes of its password. " +
    "Deleting this object deletes no backup.",
  spec: Spec,
  phases: ["Opening", "Ready", "Rotating", "Damaged", "Blocked", "Invalid"],
  status: {
    id: described("restic's ID of the repository. Once it is known, keywake never creates another.", v.string()),
    passwordSecret: described("The Secret in which keywake keeps the last working password.", v.string()),
    verified: described("The versions of the spec and the Secret with which the repository last opened.", v.string()),
    lastBackup: described("When a volume was last backed up.", time),
    snapshots: described("How many snapshots it holds.", whole),
    size: described("The bytes that its snapshots take up.", whole),
    unmeasured: described("Whether snapshots and size are out of date.", v.boolean()),
    lastCheck: described("When restic check last reached a result.", time),
    intact: described("Whether that check found no error, and no restore has since.", v.boolean()),
    checksPassed: described("Counts the checks that have read data, so that each reads another part.", whole),
    otherWriters: described("The latest snapshot of each Repository elsewhere that writes here.", v.array(Writer)),
    task: described("The Job that works on the repository itself.", Task),
    waitingSince: described("Since when other Jobs have kept out a task that needs the repository to itself.", time),
    tasksStarted: described("Numbers those Jobs.", whole),
    failures: described("The tasks whose last Job failed. They are tried again.", v.array(Failure)),
    running: described("The backup and restore Jobs whose end keywake has yet to see.", names),
    dead: described("Killed Jobs, which may have left a lock.", names),
    discard: described("Failed Jobs, which may have left a snapshot that nothing may trust.", names),
  },
  columns: [
    { name: "Snapshots", type: "integer", jsonPath: ".status.snapshots" },
    { name: "Bytes", type: "integer", jsonPath: ".status.size" },
    { name: "Last backup", type: "date", jsonPath: ".status.lastBackup" },
    { name: "Last check", type: "date", jsonPath: ".status.lastCheck" },
  ],
});

export type Repository = ObjectOf<typeof REPOSITORY>;
export type RepositorySpec = NonNullable<Repository["spec"]>;
export type RepositoryStatus = Repository["status"];
export type Task = v.InferOutput<typeof Task>;
export type Failure = v.InferOutput<typeof Failure>;
