import { transform } from "../api/kind.ts";
import { POD } from "../api/kinds/pods.ts";
import { describe, type Ref } from "../api/ref.ts";
import { serves } from "../api/settings.ts";
import { listSome } from "../api/text.ts";
import { refIn } from "../model/workload/consumer.ts";
import { ownerIds } from "../model/workload/owners.ts";
import type { Manager } from "../runtime/manager.ts";
import { Refusal } from "./history.ts";

/** The workload that a pod's trace starts at. Resolves to `undefined` if there is no such pod, or it is not served. */
export async function workloadOfPod(manager: Manager, ref: Ref): Promise<Ref | undefined> {
  const { api, settings } = manager;
  if (!settings.controllers.includes("workload")) {
    throw new Refusal("NoWorkload", "Pods are followed by the workload controller, which is off; turn it on");
  }
  const raw = serves(settings, ref.namespace) ? await api.get(POD, ref.namespace, ref.name) : undefined;
  if (raw === undefined) return undefined;
  const pod = transform(POD, raw);
  for (const id of ownerIds(pod, settings)) {
    const workload = refIn(ref.namespace, id);
    if (await manager.refresh(workload)) return workload;
  }
  const reads = Object.keys(pod.reads).map((id) => id.toLowerCase());
  throw new Refusal(
    "NoWorkload",
    `${describe(ref)} belongs to no workload that keywake follows: it is a bare pod or a Job's, or its workload is ` +
      "gone or of another kind. Nothing proves which values it holds" +
      (reads.length > 0 ? `; for the other readers, trace ${listSome(reads)}` : ""),
  );
}
