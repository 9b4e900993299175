import assert from "node:assert/strict";

/** Throws unless one of keywake's resources says that it is ready, for its present spec. Returns its status. */
export async function assertReady(admin, resource) {
  const { metadata, status } = await admin.get(resource);
  const ready = status?.conditions.find(({ type }) => type === "Ready");
  assert.deepEqual(
    [ready?.status, status?.observedGeneration],
    ["True", metadata.generation],
    `${resource.kind} ${metadata.name} is not ready: ${ready?.message}`,
  );
  return status;
}
