// The annotations that src/runtime/leader writes on Leases.
import type { TopicDocs } from "./docs.ts";

export const LEASE_DOCS: TopicDocs = {
  records: {
    "scope": {
      meaning: "The installation's namespaces and settings.",
      on: "The Lease `keywake`",
      guide: "operations.md#replicas",
    },
    "trigger.v1": {
      meaning: "Carries a trigger from a standby to the leader.",
      on: "A short-lived Lease",
      guide: "operations.md#replicas",
    },
  },
};
