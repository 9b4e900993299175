import type { ControllerDefinition } from "../runtime/reconciler.ts";
import { backup } from "./backup/controller.ts";
import { caInjection } from "./ca_injection/controller.ts";
import { certificate } from "./cert_manager/controller.ts";
import { mirror } from "./mirror/controller.ts";
import { notification } from "./notification/controller.ts";
import { pullSecret } from "./pull_secret/controller.ts";
import { registry } from "./registry/controller.ts";
import { rotatingSecret } from "./rotating/controller.ts";
import { template } from "./template/controller.ts";
import { topic } from "./topic/controller.ts";
import { webhookTls } from "./webhook_tls/controller.ts";
import { workload } from "./workload/controller.ts";

export const CONTROLLERS: readonly ControllerDefinition[] = [
  mirror,
  certificate,
  template,
  rotatingSecret,
  workload,
  topic,
  registry,
  pullSecret,
  backup,
  caInjection,
  webhookTls,
  notification,
];
