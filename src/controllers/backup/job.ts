import { JOB } from "../../api/kinds/jobs.ts";
import { RESTIC_JOB_LABEL } from "../../api/kinds/pods.ts";
import type { KubeObject } from "../../api/object.ts";
import { describe, refTo } from "../../api/ref.ts";
import type { PodSettings } from "../../api/resources/backup_fields.ts";
import type { ResourceKind } from "../../api/resources/resource.ts";
import { createWrite } from "../../kube/api.ts";
import { ownedBy } from "../../model/ownership.ts";
import { commandFor, type Work } from "./command.ts";
import type { LockMode } from "./job_locks.ts";
import { GROUP_LABEL, LOCATION_LABEL, MODE_LABEL, PVC_LABEL } from "./names.ts";
import type { Placement } from "./placement.ts";
import type { RepositoryState } from "./repository_state.ts";

/** Where the report goes, and where each volume is mounted. `data` is in every snapshot, so it can never change. */
const PATHS = {
  report: "/dev/termination-log",
  tmp: "/tmp",
  passwords: "/keywake/passwords",
  secret: "/keywake/secret",
  repository: "/keywake/repository",
  data: "/data",
};

/** What root needs to read any file, and to put back its owner, mode and attributes. The baseline level allows all. */
const READING = ["DAC_OVERRIDE"];
const RESTORING = [...READING, "CHOWN", "FOWNER", "FSETID", "MKNOD", "SETFCAP"];

export interface JobRequest {
  name: string;
  owner: { kind: ResourceKind; object: KubeObject };
  work: Work;
  mode: LockMode;
  password: string;
  /** In milliseconds from now. */
  deadline: number;
  placement: Placement;
  claim?: string;
  settings?: PodSettings;
  /** The name in restic's locks. The default is the Job's name. */
  hostname?: string;
}

export function createJob(repo: RepositoryState, request: JobRequest): void {
  const { name, owner: { kind, object }, work } = request;
  const { namespace } = object.metadata;
  const owner = refTo(kind.kind, object);
  const labels = {
    [RESTIC_JOB_LABEL]: name,
    [GROUP_LABEL]: repo.location.group,
    [LOCATION_LABEL]: repo.location.id,
    [MODE_LABEL]: request.mode,
    ...work.task === "backup" && { [PVC_LABEL]: work.claimUid },
  };
  const body = {
    metadata: { labels, ownerReferences: ownedBy(kind, object) },
    spec: {
      backoffLimit: 0,
      activeDeadlineSeconds: Math.max(1, Math.ceil(request.deadline / 1000)),
      template: {
        // A service mesh's sidecar would keep the pod from ever ending.
        metadata: {
          labels: { ...labels, "sidecar.istio.io/inject": "false" },
          annotations: { "linkerd.io/inject": "disabled" },
        },
        spec: podSpec(repo, request),
      },
    },
  };
  const detail = `runs restic (${work.task}) for ${describe(owner)}`;
  repo.context.result.create(createWrite(JOB, { namespace, name }, body), detail, owner);
}

function podSpec(repo: RepositoryState, request: JobRequest) {
  const { spec, passwords, image } = repo;
  const { work, password, claim, placement, settings } = request;
  const security = settings?.podSecurityContext ?? spec.podSecurityContext ?? {};
  const isRoot = !security.runAsUser && !security.runAsNonRoot;
  const readOnly = work.task === "backup";
  const lockWait = claim === undefined ? "15s" : "10m";
  const slots = [password, ..."others" in work ? work.others : []];
  const items = slots.map((key) => ({ key, path: key }));
  // Some drivers refuse a read-only PVC that is in use, so that is asked only to keep fsGroup off the user's files.
  const data = { claimName: claim, readOnly: readOnly && security.fsGroup !== undefined };
  const volumes = [
    { name: "tmp", emptyDir: {} },
    { name: "passwords", secret: { secretName: passwords.keptName, items } },
    // For variables and options that name a file. ssh refuses a key of its own user's that others can read.
    { name: "secret", secret: { secretName: spec.secretRef.name, defaultMode: isRoot ? 0o400 : 0o444 } },
    ...spec.pvc ? [{ name: "repository", persistentVolumeClaim: { claimName: spec.pvc.name } } as const] : [],
    ...claim ? [{ name: "data", persistentVolumeClaim: data } as const] : [],
  ] as const;
  const variables = {
    RESTIC_REPOSITORY: spec.url ?? `${PATHS.repository}/${spec.pvc?.path}`,
    // The script reads files, and a value that is not text would keep the container from starting.
    RESTIC_PASSWORD: "",
    RESTIC_CACHE_DIR: "/tmp/cache",
    TMPDIR: "/tmp",
    HOME: "/tmp",
  };
  const distrusted = repo.distrustedBy(work.task);
  const command = commandFor(work, { password, options: spec.options ?? [], distrusted, lockWait, paths: PATHS });
  return {
    restartPolicy: "Never",
    automountServiceAccountToken: false,
    enableServiceLinks: false,
    hostname: request.hostname ?? request.name,
    securityContext: { seccompProfile: { type: "RuntimeDefault" }, ...security },
    ...placement.node && { affinity: onNode(placement.node), tolerations: placement.tolerations },
    containers: [{
      name: "restic",
      image,
      command: command.map(literal),
      envFrom: [{ secretRef: { name: spec.secretRef.name } }],
      env: Object.entries(variables).map(([name, value]) => ({ name, value: literal(value) })),
      resources: settings?.resources ?? spec.resources,
      securityContext: {
        allowPrivilegeEscalation: false,
        readOnlyRootFilesystem: true,
        capabilities: { drop: ["ALL"], ...isRoot && { add: work.task === "restore" ? RESTORING : READING } },
      },
      volumeMounts: volumes.map(({ name }) => ({ name, mountPath: PATHS[name], ...name === "data" && { readOnly } })),
    }],
    volumes: [...volumes],
  };
}

/** The kubelet would otherwise replace `$(AWS_SECRET_ACCESS_KEY)` with the Secret's value. */
function literal(text: string): string {
  return text.replaceAll("$", () => "$$");
}

function onNode(node: string) {
  const nodeSelectorTerms = [{ matchFields: [{ key: "metadata.name", operator: "In", values: [node] }] }];
  return { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } } };
}
