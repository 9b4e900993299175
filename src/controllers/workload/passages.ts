import type { Baseline } from "../../api/annotations/restart.ts";
import { type Ref, refOf } from "../../api/ref.ts";
import type { DigestKey } from "../../model/keyring.ts";
import { entryFor } from "./baseline.ts";
import { type Consumer, refIn } from "./consumer.ts";
import type { Followed } from "./follow.ts";
import { type Gate, isShut } from "./gates.ts";
import type { History } from "./history.ts";
import { COPY_PATIENCE, type Sources } from "./sources.ts";
import type { Passage } from "./standing.ts";

interface Subject {
  consumer: Consumer;
  followed: Followed[];
  history: History;
  restart: Baseline["restart"];
}

/** Shows that keywake gave this consumer a slot of that source, whatever its value has become since. */
function sealOf(consumer: Ref, source: string, key: DigestKey): string {
  return key.digest(consumer, ["slot", source]).slice(0, 11);
}

/** Anyone can write a baseline, and a made-up slot would stall a rotation in another namespace. */
export function withSealedSlots(baseline: Baseline | undefined, consumer: Ref, key: DigestKey): Baseline | undefined {
  const claimed = Object.entries(baseline?.restart?.sources ?? {});
  const sealed = claimed.every(([source, rotation]) => rotation.startsWith(sealOf(consumer, source, key)));
  return baseline?.restart && !sealed ? { ...baseline, restart: { at: baseline.restart.at } } : baseline;
}

/** The gates that a consumer meets on the way to its sources, and those in which it still holds a slot. */
export async function passagesOf(subject: Subject, sources: Sources, key: DigestKey): Promise<Passage[]> {
  const { consumer, followed, history, restart } = subject;
  const passages = new Map<string, Passage>();
  const enter = async (gate: Gate): Promise<Passage> => {
    const content = await sources.content(gate);
    const rotation = sealOf(consumer.ref, gate.key, key) + entryFor(consumer, key, gate.key, content).digest;
    // What a user writes into a copy that has outlived its source owes nothing to that source's stages.
    const lostSource = content.edited ? undefined : gate.lostSource;
    const passage = { ...gate, lostSource, via: [], rotation, copyLag: 0 };
    passages.set(gate.key, passage);
    return passage;
  };

  for (const { id } of followed.filter(({ muted }) => !muted)) {
    const ref = refIn(consumer.ref.namespace, id);
    for (const gate of sources.gates(ref)) {
      const lag = await sources.lag(ref, gate);
      // Whoever merely calls an object a copy cannot give it the source's value, and so gets no place in its stages.
      const givenUp = lag === 0;
      if (givenUp && !isShut(gate) && await sources.isEdited(ref)) continue;
      const passage = passages.get(gate.key) ?? await enter(gate);
      passage.via.push(id);
      passage.copyLag = Math.max(passage.copyLag, lag ?? 0);
      if (givenUp) passage.staleCopy = ref;
    }
  }

  // A copy that is deleted or replaced is soon back, and the wrong value must not get past its consumer meanwhile.
  const cutOff = Object.keys(restart?.holding && restart.sources || {}).filter((source) => !passages.has(source))
    .flatMap((source) => sources.gates(refOf(source)).filter((gate) => gate.key === source));
  const patience = COPY_PATIENCE - history.cutOffFor(cutOff.length > 0, performance.now());
  for (const gate of patience > 0 ? cutOff : []) (await enter(gate)).copyLag = patience;
  return [...passages.values()];
}
