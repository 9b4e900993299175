import type { Ref } from "../../api/ref.ts";

/** In a path, the namespace of a cluster-scoped object. */
const NO_NAMESPACE = "-";

/** What the URL's fragment names. With none of these it is the first screen. */
export interface Address {
  ref?: Ref;
  namespace?: string;
  /** The fragment, if it names nothing. */
  unknown?: string;
}

export function pathOf({ kind, namespace, name }: Ref): string {
  return [kind.toLowerCase(), namespace || NO_NAMESPACE, name].map(encodeURIComponent).join("/");
}

export function overviewOf(namespace: string): string {
  return namespace === "" ? "#/" : `#/namespace/${encodeURIComponent(namespace)}`;
}

/** Parses `kind/namespace/name` or `namespace/name`, from the search box or the URL's fragment. */
export function addressOf(text: string): Address {
  const parts = text.replace(/^#/, "").toLowerCase().split("/").map((part) => part.replaceAll("%20", " ").trim())
    .filter(Boolean);
  const [kind = "", namespace = "", name = ""] = parts;
  if (parts.length === 0) return {};
  // A browser resolves "." and "..", which would turn a link into a request for another path.
  if (!parts.every((part) => /^[-a-z0-9]/.test(part))) return { unknown: text };
  if (parts.length === 2 && /^(ns|namespaces?)$/.test(kind)) return { namespace };
  if (parts.length !== 3) return { unknown: text };
  return { ref: { kind, namespace: namespace === NO_NAMESPACE ? "" : namespace, name } };
}
