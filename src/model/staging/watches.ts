import { ROTATION } from "../../api/annotations/rotation.ts";
import { type Ref, refOf } from "../../api/ref.ts";
import { type Caches, type Watch, watch } from "../../runtime/reconciler.ts";
import { KEYRING_KEY } from "../keyring.ts";
import { recordsOf } from "../rotation/records.ts";
import { stagingOf } from "./staging.ts";

/** The extra watches that staging needs: a source's rotation records, and the key that seals them. */
export function stageWatches(caches: Caches, keysForStage: (root: Ref) => string[]): Watch[] {
  const staging = stagingOf(caches);
  if (staging === undefined) return [];
  const records = recordsOf(caches);
  const { informer, keys } = staging.keyring.watch(() => staging.sources().flatMap(keysForStage));
  return [
    { informer, keys: (secret) => [...keys(secret)].filter((key) => key !== KEYRING_KEY) },
    watch({
      informer: records.informer,
      keys(object) {
        const root = ROTATION in object.metadata.annotations ? records.claimOf(object)?.source : undefined;
        return root && !records.onlyProgressed(object) && staging.find(refOf(root)) ? keysForStage(refOf(root)) : [];
      },
    }),
  ];
}
