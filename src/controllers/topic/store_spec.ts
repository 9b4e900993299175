import { filterOf, type NameFilter, parseNameFilter, requireIncludes, splitList } from "../../api/names.ts";
import type { Ref } from "../../api/ref.ts";
import type { ObjectStore } from "../../api/resources/object_store.ts";
import { quote } from "../../api/text.ts";
import { UserError } from "../../errors.ts";
import { perObject } from "../../per_object.ts";
import { blocked, type Condition } from "../../runtime/result.ts";

/** An ObjectStore's spec, checked. */
export interface StoreSpec {
  /** The scheme, host and port. */
  endpoint: string;
  region: string;
  skipVerify: boolean;
  secret: Ref;
  allowed: NameFilter;
  adoptable: NameFilter;
}

export const specOf = perObject(check);

function check({ spec, problem = "" }: ObjectStore): StoreSpec | Condition {
  if (spec === undefined) return blocked("InvalidSpec", problem);
  let field = "";
  const read = <T>(name: string, parse: () => T): T => {
    field = name;
    return parse();
  };
  try {
    return {
      endpoint: read("endpoint", () => parseEndpoint(spec.endpoint)),
      region: read("region", () => parseRegion(spec.region)),
      allowed: read("allowedNamespaces", () => parseNameFilter(spec.allowedNamespaces?.join() ?? "")),
      adoptable: read("adoptableTopics", () => parseTopicFilter(spec.adoptableTopics?.join() ?? "")),
      skipVerify: spec.insecureSkipVerify,
      secret: { kind: "Secret", ...spec.credentialsSecretRef },
    };
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    return blocked("InvalidSpec", `spec.${field}: ${error.message}`);
  }
}

function parseEndpoint(text: string): string {
  const url = /^https?:\/\//i.test(text.trim()) ? URL.parse(text.trim()) : null;
  if (url === null) throw new UserError("it is not a web address; write it like https://rgw.example.com:443");
  if (url.href.replace(/\/+$/, "") === url.origin) return url.origin;
  throw new UserError("it must have no login, path or query; give only the scheme, the host and the port");
}

function parseRegion(text: string): string {
  if (/^[\w.-]+$/.test(text.trim())) return text.trim();
  throw new UserError(`${quote(text)} is not a region; use letters, digits and "-", as in us-east-1`);
}

function parseTopicFilter(text: string): NameFilter {
  return requireIncludes(filterOf(splitList(text), (entry) => {
    if (/^[-\w*?]+$/.test(entry)) return;
    throw new UserError(`${quote(entry)} is neither a topic's name nor a glob; write, say, "uploads" or "team-*"`);
  }));
}
