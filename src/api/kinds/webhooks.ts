import type { V1MutatingWebhookConfiguration, V1ValidatingWebhookConfiguration } from "@kubernetes/client-node";
import * as v from "valibot";
import { WEBHOOK_FIELDS } from "../annotations/ca_bundle.ts";
import { PREFIX } from "../annotations/field.ts";
import { type Annotated, readAnnotations } from "../annotations/read.ts";
import { builtIn, type Kind } from "../kind.ts";
import { MetadataSchema } from "../object.ts";
import { list } from "./fields.ts";

/** Every field of a webhook is kept, because a merge patch can only replace the whole list. */
const WebhookSchema = v.looseObject({
  name: v.string(),
  clientConfig: v.looseObject({ caBundle: v.optional(v.string()) }),
});

const ConfigurationSchema = v.pipe(
  v.object({ metadata: MetadataSchema, webhooks: list(WebhookSchema) }),
  v.transform(({ metadata, webhooks }) => {
    const annotated = Object.keys(metadata.annotations).some((key) => key.toLowerCase().startsWith(PREFIX));
    return { metadata, annotated, webhooks: annotated ? webhooks : [] };
  }),
);

export type WebhookConfiguration = v.InferOutput<typeof ConfigurationSchema>;

export type WebhookKind = Kind<WebhookConfiguration, V1MutatingWebhookConfiguration>;

const ADMISSION = { group: "admissionregistration.k8s.io", namespaced: false };

export const WEBHOOK_KINDS: readonly WebhookKind[] = [
  builtIn<V1ValidatingWebhookConfiguration>("ValidatingWebhookConfiguration", ADMISSION)(ConfigurationSchema),
  builtIn<V1MutatingWebhookConfiguration>("MutatingWebhookConfiguration", ADMISSION)(ConfigurationSchema),
];

export function readCaFrom({ metadata }: WebhookConfiguration): Annotated<typeof WEBHOOK_FIELDS> {
  return readAnnotations("webhook configuration", WEBHOOK_FIELDS, metadata.annotations);
}
