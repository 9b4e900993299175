// The first sources of one followed object, and what their rotations mean for one consumer.
import { keyOf, sameRef } from "../../api/ref.ts";
import type { DigestKey } from "../../model/keyring.ts";
import type { Link } from "../../model/lineage.ts";
import { recordsOf } from "../../model/rotation/records.ts";
import { type Consumer, refIn } from "../../model/workload/consumer.ts";
import type { Followed } from "../../model/workload/follow.ts";
import type { Fingerprint } from "../../runtime/cache/fingerprint.ts";
import type { Caches } from "../../runtime/reconciler.ts";
import { shieldOf } from "./shield.ts";
import type { Sources } from "./sources.ts";
import type { Origin } from "./state.ts";

export type ChainedOrigin = Origin & { chain: Link[] };

/** The top of the object's own chain comes first. If that is a template's target, those of its inputs follow. */
export async function originsOf(
  caches: Caches,
  sources: Sources,
  key: DigestKey,
  { consumer, followed, content }: { consumer: Consumer; followed: Followed; content: Fingerprint | undefined },
): Promise<[ChainedOrigin, ...ChainedOrigin[]]> {
  const [ref, records] = [refIn(consumer.ref.namespace, followed.id), recordsOf(caches)];
  const origins: ChainedOrigin[] = [];
  for (const { chain, keys } of sources.lineage.branches(ref, followed.keys)) {
    const root = chain.at(-1);
    const rotations = root ? records.of(keyOf(root.ref), key) : [];
    const rotation = root && rotations[0] && records.bringing(root.ref, await sources.content(root), key);
    const isUnderWay = root !== undefined && rotation !== undefined && !rotation.ended;
    // A template's target on the way may stage its copies by itself.
    const isHeldBack = () =>
      origins.some((below) =>
        below.shield?.release && root &&
        sources.lineage.between(ref, root.ref).some((link) => sameRef(link.ref, below.chain.at(-1)?.ref))
      );
    const lags = isUnderWay && (isHeldBack() || await sources.lags(ref, root.ref));
    origins.push({
      chain,
      root: root && keyOf(root.ref),
      through: origins.length > 0 ? { keys } : undefined,
      rotations,
      rotation,
      lags,
      isCutOff: lags && await sources.isCutOff(ref, root.ref),
      shield: root && content && await shieldOf(caches, consumer, followed, root, content),
    });
  }
  return origins as [ChainedOrigin, ...ChainedOrigin[]];
}
