import { COMMAND_CONTAINER, RESTIC_CONTAINER, RESTIC_JOB_LABEL } from "../../api/kinds/pods.ts";
import { POD_FIELDS, type PodSettings, type Scratch } from "../../api/resources/backup_fields.ts";
import type { RepositorySpec, RepositoryStatus } from "../../api/resources/repository.ts";
import { commandFor, dumpWrapper, SCRATCH_FOLDER, type Work } from "./command.ts";
import type { Location } from "./location.ts";
import { GROUP_LABEL, isBackupJob, LOCATION_LABEL, MODE_LABEL, PVC_LABEL } from "./names.ts";
import type { Placement } from "./placement.ts";

/** Where the report goes, and where each volume is mounted. `data` is in every snapshot, so it can never change. */
export const PATHS = {
  report: "/dev/termination-log",
  tmp: "/tmp",
  passwords: "/keywake/passwords",
  secret: "/keywake/secret",
  repository: "/keywake/repository",
  pipe: "/keywake/pipe",
  scratch: "/keywake/scratch",
  data: "/data",
};

/**
 * The capabilities that root needs to read any file, and to restore its owner, mode and attributes. Pod Security's
 * baseline level allows them all.
 */
const READING = ["DAC_OVERRIDE"];
const RESTORING = [...READING, "CHOWN", "FOWNER", "FSETID", "MKNOD", "SETFCAP"];

/** `creating` may run `restic init`, which takes no lock and corrupts the repository if two do it at once. */
export type LockMode = "shared" | "exclusive" | "creating";

/** The Jobs whose snapshots a task must not trust. `tidy` removes them, so it gets only those that have failed. */
export function distrustedBy(task: Work["task"], { running = [], discard = [] }: RepositoryStatus): string[] {
  return (task === "tidy" ? discard : [...running, ...discard]).filter(isBackupJob);
}

/** The pod settings in a spec, each from the first spec that has it. */
export function settingsIn(...specs: (PodSettings | undefined)[]): PodSettings {
  const fields = Object.keys(POD_FIELDS) as (keyof PodSettings)[];
  return Object.fromEntries(fields.map((field) => [field, specs.find((spec) => spec?.[field])?.[field]]));
}

/** What every Job at one Repository has in common. */
export interface JobRepository {
  spec: RepositorySpec;
  location: Location;
  passwordSecret: string;
  image: string;
  distrusted: string[];
}

export interface JobRequest {
  name: string;
  work: Work;
  mode: LockMode;
  password: string;
  /** In milliseconds from now. */
  deadline: number;
  placement: Placement;
  claim?: string;
  scratch?: Scratch;
  /** The pod settings, with the Repository's as defaults. */
  settings: PodSettings;
  /** The name in restic's locks. The default is the Job's name. */
  hostname?: string;
}

export function jobBody(store: JobRepository, request: JobRequest) {
  const { name, work } = request;
  const labels = {
    [RESTIC_JOB_LABEL]: name,
    [GROUP_LABEL]: store.location.group,
    [LOCATION_LABEL]: store.location.id,
    [MODE_LABEL]: request.mode,
    ...work.task === "backup" && !work.dump && { [PVC_LABEL]: work.claimUid },
  };
  return {
    metadata: { labels },
    spec: {
      backoffLimit: 0,
      activeDeadlineSeconds: Math.max(1, Math.ceil(request.deadline / 1000)),
      template: {
        // A service mesh's sidecar would keep the pod from ever ending.
        metadata: {
          labels: { ...request.settings.podLabels, ...labels, "sidecar.istio.io/inject": "false" },
          annotations: { "linkerd.io/inject": "disabled" },
        },
        spec: podSpec(store, request),
      },
    },
  };
}

function podSpec(store: JobRepository, request: JobRequest) {
  const { placement, settings } = request;
  const { serviceAccountName, nodeSelector, priorityClassName, imagePullSecrets } = settings;
  const volumes = volumesOf(store, request);
  const [restic, command] = [resticContainer(store, request, volumes), commandContainer(store, request)];
  const tolerations = [...placement.tolerations ?? [], ...settings.tolerations ?? []];
  return {
    restartPolicy: "Never",
    automountServiceAccountToken: false,
    enableServiceLinks: false,
    hostname: request.hostname ?? request.name,
    securityContext: {
      seccompProfile: { type: "RuntimeDefault" },
      // With the default policy, the kubelet would change the group and mode of every file in the volume.
      fsGroupChangePolicy: settings.podSecurityContext?.fsGroup === undefined ? undefined : "OnRootMismatch",
      ...settings.podSecurityContext,
    },
    serviceAccountName,
    nodeSelector,
    priorityClassName,
    imagePullSecrets,
    tolerations: tolerations.length > 0 ? tolerations : undefined,
    affinity: placement.node ? onNode(placement.node) : undefined,
    // A drill's command runs after the restore, and a dump's beside the backup.
    initContainers: command && request.scratch ? [restic] : undefined,
    containers: !command ? [restic] : request.scratch ? [command] : [restic, command],
    volumes: [...volumes],
  };
}

function isRoot({ podSecurityContext: security }: PodSettings): boolean {
  return !security?.runAsUser && !security?.runAsNonRoot;
}

function volumesOf({ spec, passwordSecret }: JobRepository, { work, password, claim, scratch, settings }: JobRequest) {
  const items = [password, ..."others" in work ? work.others : []].map((key) => ({ key, path: key }));
  // Mount read-only only to keep fsGroup off the user's files, since some CSI drivers refuse that for a PVC in use.
  const claimed = (claimName: string, reads = false) => (
    { claimName, readOnly: reads && settings.podSecurityContext?.fsGroup !== undefined }
  );
  const isBackup = work.task === "backup";
  return [
    { name: "tmp", emptyDir: {} },
    { name: "passwords", secret: { secretName: passwordSecret, items } },
    // The Secret as files, for variables and options that name one. ssh refuses its user's key if others can read it.
    { name: "secret", secret: { secretName: spec.secretRef.name, defaultMode: isRoot(settings) ? 0o400 : 0o444 } },
    ...spec.pvc ? [{ name: "repository", persistentVolumeClaim: claimed(spec.pvc.name, spec.readOnly) } as const] : [],
    ...claim ? [{ name: "data", persistentVolumeClaim: claimed(claim, isBackup) } as const] : [],
    ...isBackup && work.dump ? [{ name: "pipe", emptyDir: {} } as const] : [],
    ...scratch ? [{ name: "scratch", ...scratchVolume(scratch) } as const] : [],
  ] as const;
}

/** Both kinds of volume are deleted with the pod. */
function scratchVolume({ size, storageClassName }: Scratch) {
  if (storageClassName === undefined) return { emptyDir: { sizeLimit: size } };
  const spec = { storageClassName, accessModes: ["ReadWriteOnce"], resources: { requests: { storage: size } } };
  return { ephemeral: { volumeClaimTemplate: { spec } } };
}

function resticContainer(store: JobRepository, request: JobRequest, volumes: ReturnType<typeof volumesOf>) {
  const { spec, image, distrusted } = store;
  const { work, password, settings } = request;
  const variables = {
    RESTIC_REPOSITORY: spec.url ?? `${PATHS.repository}/${spec.pvc?.path}`,
    // Unset: the script reads the password from a file, and a binary value here would keep the container from starting.
    RESTIC_PASSWORD: "",
    RESTIC_CACHE_DIR: "/tmp/cache",
    TMPDIR: "/tmp",
    HOME: "/tmp",
  };
  const lockWait = work.task === "backup" || work.task === "restore" ? "10m" : "15s";
  const { options = [], readOnly } = spec;
  const onlyRead: Record<string, boolean | undefined> = { data: work.task === "backup", repository: readOnly };
  return {
    name: RESTIC_CONTAINER,
    image,
    command: commandFor(work, { password, options, readOnly, distrusted, lockWait, paths: PATHS }).map(literal),
    envFrom: [{ secretRef: { name: spec.secretRef.name } }],
    env: Object.entries(variables).map(([name, value]) => ({ name, value: literal(value) })),
    resources: settings.resources,
    securityContext: {
      allowPrivilegeEscalation: false,
      readOnlyRootFilesystem: true,
      capabilities: { drop: ["ALL"], ...isRoot(settings) && { add: work.task === "restore" ? RESTORING : READING } },
    },
    volumeMounts: volumes.map(({ name }) => ({ name, mountPath: PATHS[name], readOnly: onlyRead[name] })),
  };
}

/** The container for the user's command. It gets neither the backend's credentials nor the repository's password. */
function commandContainer(store: JobRepository, { work, scratch, settings }: JobRequest) {
  const dump = work.task === "backup" ? work.dump : undefined;
  const { image = store.image, command, env } = dump ?? scratch ?? {};
  return command && {
    name: COMMAND_CONTAINER,
    image,
    command: [...dump ? dumpWrapper(PATHS.pipe).map(literal) : [], ...command],
    env,
    resources: settings.resources,
    // Root keeps the runtime's usual capabilities, with which it can become the user that owns a database's files.
    securityContext: {
      allowPrivilegeEscalation: false,
      capabilities: isRoot(settings) ? undefined : { drop: ["ALL"] },
    },
    volumeMounts: [{
      name: dump ? "pipe" : "scratch",
      mountPath: dump ? PATHS.pipe : PATHS.data,
      subPath: dump ? undefined : SCRATCH_FOLDER,
    }],
  };
}

/** Escapes `$`, or the kubelet would expand `$(AWS_SECRET_ACCESS_KEY)` to the Secret's value. */
function literal(text: string): string {
  return text.replaceAll("$", () => "$$");
}

function onNode(node: string) {
  const nodeSelectorTerms = [{ matchFields: [{ key: "metadata.name", operator: "In", values: [node] }] }];
  return { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } } };
}
