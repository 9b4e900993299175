import { BASELINE } from "../workloads.ts";
import { RESOURCES } from "./scene/scene.ts";
import { placeOf, RESTARTED_BY_HAND, STAMP } from "./workload.ts";

const KINDS = ["Secret", "ConfigMap", "ServiceAccount", "Deployment", "StatefulSet", ...RESOURCES];

/**
 * What a run has left in the cluster, without what may differ between two runs of one seed: UIDs, versions, times,
 * generated keys, digests, and how many restarts and rotations it took to get there.
 */
export async function endStateOf({ admin, home, tenants, crowd, rotating }) {
  const objects = (await Promise.all(KINDS.map((kind) => admin.list(kind, crowd.leftOut)))).flat();
  const served = objects.filter(({ metadata: { namespace } }) => namespace === home || tenants.labels.has(namespace));
  // A UID stands for its object, so that one of an object that is gone stands out.
  const names = new Map(served.map((each) => [each.metadata.uid, `the UID of ${each.kind} ${placeOf(each)}`]));
  names.set(rotating.source.value, "the generated key");
  return Object.fromEntries(served.map((each) => [`${each.kind} ${placeOf(each)}`, timeless(each, names)]));
}

function timeless({ metadata: { labels, annotations = {}, ownerReferences, finalizers, generation }, ...rest }, names) {
  const stored = Object.entries(annotations).map((
    [key, text],
  ) => [key, text.startsWith("{") ? JSON.parse(text) : text]);
  const object = { ...rest, labels, annotations: Object.fromEntries(stored), ownerReferences, finalizers };
  if (object.status?.observedGeneration) {
    object.status.observedGeneration = object.status.observedGeneration === generation;
  }
  // A staged copy keeps the mark of its last turn until it is next written.
  delete object.annotations["keywake.dev/released"];
  if (object.spec?.template) withoutRestarts(object);
  // keywake appends its entry, so the order depends on who came first.
  object.imagePullSecrets?.sort((a, b) => a.name.localeCompare(b.name));
  return JSON.parse(JSON.stringify(object, (key, value) => {
    if (/^(number|rotation|keywake\.dev\/rotate)$/.test(key)) return "a count";
    if (/^(lastTransitionTime|ended|since|digest|seal)$/.test(key)) return `a ${typeof value}`;
    return typeof value === "string" ? names.get(value) ?? value.replace(/rotation \d+/, "rotation N") : value;
  }));
}

/** Of the baseline there stay the objects and keys that the workload follows, and whether it holds a slot. */
function withoutRestarts(workload) {
  const { metadata } = workload.spec.template;
  const { [STAMP]: _stamp, [RESTARTED_BY_HAND]: _byHand, ...annotations } = metadata.annotations ?? {};
  metadata.annotations = annotations;
  // The model writes it.
  delete workload.status;
  if (!(BASELINE in workload.annotations)) return;
  const { reads, lists, objects, restart } = workload.annotations[BASELINE];
  const followed = Object.entries(objects).map(([id, { keys, count }]) => ({ id, keys, count }));
  workload.annotations[BASELINE] = { reads, lists, followed, holding: restart?.holding };
}
