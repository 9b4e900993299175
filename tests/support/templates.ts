import { eventually } from "./eventually.ts";

export const secretTemplate = (namespace, name, spec) => ({
  kind: "SecretTemplate",
  metadata: { namespace, name },
  spec,
});

/** Makes `url` with the key `URL` from the password in `db`. It starts with the password, as stand-in pods expect. */
export const urlTemplate = (namespace, { inputs = {}, ...more } = {}) =>
  secretTemplate(namespace, "url", {
    inputs: { db: { secret: "db" }, ...inputs },
    data: { URL: "{{ db.password }}@db" },
    ...more,
  });

/** Waits until a resource's Ready condition has this reason for its present spec, and returns its status. */
export function expectReason(admin, resource, reason, options?) {
  return eventually(async () => {
    const { metadata, status } = await admin.get(resource);
    const ready = status?.conditions.find(({ type }) => type === "Ready");
    if (ready?.reason === reason && status.observedGeneration === metadata.generation) {
      return { ...status, message: ready.message };
    }
    throw new Error(`${resource.metadata.name} is not ${reason}: ${JSON.stringify(status)}`);
  }, options);
}
