import { parseNamespacedName } from "../names.ts";
import { typed } from "../values.ts";

export const WEBHOOK_FIELDS = {
  "ca-from": typed(parseNamespacedName),
};
