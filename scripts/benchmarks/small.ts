import type { Request } from "./audit_log.ts";
import type { ControlPlane } from "./control_plane.ts";
import * as secrets from "./secrets.ts";

/** A Secret with one copy, in the namespace `default`. Its changes show whether other work holds keywake up. */
export const SMALL = "small";

export function createSmall(plane: ControlPlane): Promise<void> {
  const metadata = { name: SMALL, annotations: { "keywake.dev/mirror-to": "default" } };
  return plane.create(secrets.secretsIn(secrets.SOURCE_NAMESPACE), { metadata, data: secrets.randomData() });
}

/** Resolves to the milliseconds until the copy was written. */
export async function changeSmall(plane: ControlPlane): Promise<number> {
  const recording = plane.record();
  await plane.patch(`${secrets.secretsIn(secrets.SOURCE_NAMESPACE)}/${SMALL}`, { data: secrets.randomData() });
  const isItsCopy = ({ objectRef }: Request) => objectRef.name === SMALL && objectRef.namespace === "default";
  return await recording.written(1, isItsCopy) - recording.startedAt;
}

/** Changes the Secret again and again, for as long as the work takes. */
export async function changeSmallDuring(plane: ControlPlane, work: Promise<unknown>): Promise<number[]> {
  const times: number[] = [];
  let working = true;
  await Promise.all([
    work.finally(() => working = false),
    (async () => {
      while (working) times.push(await changeSmall(plane));
    })(),
  ]);
  return times;
}
