import { PREFIX } from "../../../api/annotations/field.ts";
import { ACCOUNT_FIELDS } from "../../../api/annotations/pull_secret.ts";
import { readAnnotations } from "../../../api/annotations/read.ts";
import { REPLICATOR } from "../../../api/dialects/keys.ts";
import type { ServiceAccount } from "../../../api/kinds/core.ts";
import { isDefaultAccount, looksFilled, lostRecord } from "../policy.ts";
import type { Adapter, Typed } from "./adapter.ts";

/**
 * Only `imagePullSecrets` is mirrored, and that list is shared. An entry is the user's, or is in the mirror's record,
 * the pull-secret controller's, or both. It goes when the last record that has it lets go.
 */
export const ACCOUNT_ADAPTER: Adapter<ServiceAccount> = {
  content: ({ imagePullSecrets }) => ({ imagePullSecrets }),

  desired({ source, existing }) {
    const wanted = [...new Set(namesIn(source))];
    const listed = existing ? namesIn(existing.object) : [];
    // replicator wrote the whole list and kept no record, so the entries that the source has are from there.
    const isAdopted = existing && !existing.policy.record && (looksFilled(existing) || lostRecord(existing));
    const keywakes = existing ? [...existing.policy.record?.keys ?? [], ...attachedTo(existing.object)] : [];
    const added = wanted.filter((name) => !listed.includes(name));
    return {
      fields: { imagePullSecrets: [...existing ? keeping(wanted, existing) : [], ...added.map((name) => ({ name }))] },
      owned: wanted.filter((name) => isAdopted || added.includes(name) || keywakes.includes(name)).sort(),
    };
  },

  withdrawn(target) {
    const imagePullSecrets = keeping([], target);
    const attached = attachedTo(target.object);
    // Someone has made the account their own if they gave it a pull Secret, or an annotation such as a cloud identity.
    const isInUse = imagePullSecrets.some(({ name = "" }) => !attached.includes(name)) ||
      Object.keys(target.object.metadata.annotations).some((key) =>
        !key.startsWith(PREFIX) && !key.startsWith(REPLICATOR)
      );
    return { fields: { imagePullSecrets }, stays: isInUse || isDefaultAccount(target.ref) };
  },
};

function namesIn({ imagePullSecrets }: ServiceAccount): string[] {
  return imagePullSecrets.flatMap(({ name }) => name || []);
}

function attachedTo({ metadata }: ServiceAccount): string[] {
  return readAnnotations("ServiceAccount", ACCOUNT_FIELDS, metadata.annotations).values.attached?.secrets ?? [];
}

/** The account's entries, without those that only the mirror holds and that are not wanted. */
function keeping(wanted: string[], { object, policy }: Typed<ServiceAccount>): ServiceAccount["imagePullSecrets"] {
  const held = [...wanted, ...attachedTo(object)];
  return object.imagePullSecrets.filter(({ name = "" }) => held.includes(name) || !policy.record?.keys?.includes(name));
}
