import { SECRET } from "../../api/kinds/core.ts";
import { BUCKET_NOTIFICATION } from "../../api/resources/bucket_notification.ts";
import { BUCKET_TOPIC } from "../../api/resources/bucket_topic.ts";
import { OBJECT_STORE } from "../../api/resources/object_store.ts";
import { getLogger } from "../../log.ts";
import { type ControllerDefinition, READ } from "../../runtime/reconciler.ts";
import { NOTHING } from "../../runtime/result.ts";

export const topic: ControllerDefinition = {
  name: "topic",
  rbac: ({ namespaces }) =>
    namespaces !== undefined ? [] : [
      { kind: SECRET, verbs: READ },
      { kind: OBJECT_STORE, verbs: READ },
      { kind: OBJECT_STORE, subresource: "status", verbs: ["patch"] },
      { kind: BUCKET_TOPIC, verbs: [...READ, "patch"] },
      { kind: BUCKET_TOPIC, subresource: "status", verbs: ["patch"] },
      { kind: BUCKET_NOTIFICATION, verbs: [...READ, "patch"] },
      { kind: BUCKET_NOTIFICATION, subresource: "status", verbs: ["patch"] },
    ],
  async load(context) {
    if (context.settings.namespaces === undefined) {
      return (await import("./observe.ts")).reconciler(context);
    }
    getLogger("topic").info("BucketTopics are left alone: an ObjectStore is cluster-scoped, and --namespaces is set");
    return { watches: [], observe: () => undefined, decide: () => NOTHING };
  },
};
