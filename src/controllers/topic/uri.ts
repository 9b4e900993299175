import { ConditionError } from "./condition_error.ts";

type Protocol = "http" | "amqp" | "kafka";

export interface Login {
  user: string;
  password: string;
}

/** An endpoint's URI, in the narrow form that the gateway reads. Nothing in it is decoded. */
interface Uri {
  scheme: string;
  login?: Login;
  /** The host, the port and the path. */
  address: string;
}

const SCHEMES: Record<Protocol, string[]> = { http: ["http", "https"], amqp: ["amqp", "amqps"], kafka: ["kafka"] };

/** Not `URL`, which accepts what the gateway refuses and encodes what Kafka's code would not decode. */
export function parseUri(protocol: Protocol, text: string): Uri {
  const refuse = (why: string) => new ConditionError("InvalidEndpoint", `spec.endpoint.${protocol}.uri ${why}`);
  const [, written = "", rest = ""] = /^([a-z]+):\/\/(.*)$/is.exec(text.trim()) ?? [];
  const scheme = written.toLowerCase();
  if (!SCHEMES[protocol].includes(scheme)) {
    throw refuse(`must begin with ${SCHEMES[protocol].map((each) => `${each}://`).join(" or ")}`);
  }
  if (/[\s\p{Cc}]/u.test(rest)) throw refuse("holds white space or a control character; remove or percent-encode it");

  // A Kafka login is not encoded, so it may hold the characters that end the host in any other URI.
  const at = (protocol === "kafka" ? rest : rest.replace(/[/?#].*/, "")).lastIndexOf("@");
  const [, host = "", path = ""] = /^([^/?#]*)(.*)$/.exec(rest.slice(at + 1)) ?? [];
  const fault = hostFault(host);
  if (fault) throw refuse(fault + (path.includes("@") ? `; in a login, percent-encode "/", "?" and "#"` : ""));
  if (/[^!-~]/.test(path)) throw refuse("has a path with characters outside ASCII; percent-encode them");
  const address = host + (path === "" || path.startsWith("/") ? path : `/${path}`);
  if (at === -1) return { scheme, address };

  const [, user, password] = /^([^:]+):(.+)$/.exec(rest.slice(0, at)) ?? [];
  if (!user || !password) throw refuse("holds half a login; write user:password@ before the host, or neither");
  if (protocol !== "kafka" && (/@/.test(user + password) || (protocol === "amqp" && password.includes(":")))) {
    throw refuse(`has a login that holds "@" or a second ":"; write them as %40 and %3A`);
  }
  return { scheme, login: { user, password }, address };
}

function hostFault(host: string): string | undefined {
  if (host.includes(",")) return "lists several hosts, and the gateway takes one; name a single bootstrap address";
  if (host.startsWith("[")) return "has an IPv6 address, which the gateway refuses; use a host name";
  const [, name = "", port] = /^([^:]*)(?::(.*))?$/.exec(host) ?? [];
  if (name === "") return "has no host";
  if (!/^[a-z0-9.-]+$/i.test(name)) return `has a host that the gateway refuses; use only letters, digits, "." and "-"`;
  if (port === undefined || (/^\d+$/.test(port) && Number(port) >= 1 && Number(port) <= 65_535)) return undefined;
  return "has a port that is not a number from 1 to 65535";
}

export function formatUri({ scheme, login, address }: Uri): string {
  return `${scheme}://${login ? `${login.user}:${login.password}@` : ""}${address}`;
}

/** Whether the gateway would find a login in the URI. It also takes `http://host:80/a@b` for one. */
export function readsAsLogin(uri: string): boolean {
  return /^[a-z]+:\/\/[^:\s]+:[^@\s]+@[a-z0-9.:-]+(\/.*)?$/i.test(uri);
}
