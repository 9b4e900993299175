// The two destinations that Reloader's flags and variables name. Their URLs are in keywake's memory alone.

/** `--webhook-url`. The dot keeps these names apart from any in `--notify-file`. */
export const CHANGE_HOOK = "reloader.webhook";
/** `ALERT_WEBHOOK_URL`. */
export const ALERT_HOOK = "reloader.alert";

export type HookFormat = "slack" | "teams" | "google-chat" | "text" | "json";

export interface Hook {
  name: typeof CHANGE_HOOK | typeof ALERT_HOOK;
  url: URL;
  format: HookFormat;
  proxy?: URL;
  /** The administrator's own text, such as the cluster's name. */
  info?: string;
}

export function hookNamed({ hooks }: { hooks?: readonly Hook[] }, name: string): Hook | undefined {
  return hooks?.find((hook) => hook.name === name);
}
