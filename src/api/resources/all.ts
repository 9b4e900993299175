import { BACKUP_CONFIGURATION } from "./backup_configuration.ts";
import { BACKUP_SESSION } from "./backup_session.ts";
import { BUCKET_NOTIFICATION } from "./bucket_notification.ts";
import { BUCKET_TOPIC } from "./bucket_topic.ts";
import { OBJECT_STORE } from "./object_store.ts";
import { REGISTRY } from "./registry.ts";
import { REPOSITORY } from "./repository.ts";
import type { ResourceKind } from "./resource.ts";
import { RESTORE_SESSION } from "./restore_session.ts";
import { ROTATING_SECRET } from "./rotating_secret.ts";
import { SECRET_TEMPLATE } from "./secret_template.ts";

/** keywake's own kinds. */
export const CRDS: readonly ResourceKind[] = [
  SECRET_TEMPLATE,
  ROTATING_SECRET,
  REGISTRY,
  OBJECT_STORE,
  BUCKET_TOPIC,
  BUCKET_NOTIFICATION,
  REPOSITORY,
  BACKUP_CONFIGURATION,
  BACKUP_SESSION,
  RESTORE_SESSION,
];
