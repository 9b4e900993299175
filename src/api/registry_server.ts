import { UserError } from "../errors.ts";

/** A registry, however its address was written. */
export interface RegistryServer {
  /** Its key in a Docker configuration, which the kubelet matches against the start of an image's name. */
  key: string;
  /** The host, with a port if one was given, that serves the distribution API. */
  host: string;
  /** Absent unless the address has one. */
  scheme?: "http" | "https";
}

const DOCKER_HUB = /^((index\.|registry-1\.|www\.)?docker\.io|(registry\.)?hub\.docker\.com)(:443)?$/;
const LABEL = "[a-z0-9*]([-a-z0-9*]*[a-z0-9*])?";
const HOST = new RegExp(String.raw`^(${LABEL}(\.${LABEL})*|\[[0-9a-f:.]+\])(:[1-9]\d{0,4})?$`);
const LONGEST = 512;

/** Messages never quote the text, since a URL may hold a password. */
export function parseServer(text: string): RegistryServer {
  if (text.length > LONGEST) throw new UserError(`it is longer than ${LONGEST} characters; give the host alone`);
  if (text.includes("@")) {
    throw new UserError(`it holds a login or a digest ("@"); give the host, and the login in credentialsSecretRef`);
  }
  const [, scheme, rest = ""] = /^(?:([a-z]+):\/\/)?(.*)$/s.exec(text.trim().toLowerCase()) ?? [];
  if (scheme !== undefined && !["https", "http", "oci", "docker"].includes(scheme)) {
    throw new UserError("its scheme is not one that registries use; write https://, or no scheme");
  }
  const [host = "", ...segments] = rest.split("/");
  if (!HOST.test(host) || !URL.canParse(`https://${host.replaceAll("*", "x")}`)) {
    throw new UserError(`it is not a host name; write it like "registry.example.com" or "registry.example.com:5000"`);
  }
  const path = segments.filter((segment) => segment !== "");
  // As the kubelet does: the API's own prefix is no part of an image's name.
  // Before a second such segment it stays, or the kubelet would drop that one too.
  if (/^v[12]$/.test(path[0] ?? "") && !/^v[12]$/.test(path[1] ?? "")) path.shift();
  if (!path.every((segment) => /^[-\w.]+$/.test(segment))) {
    throw new UserError(`its path is not the start of an image's name; leave out any tag, query or space`);
  }
  if (!DOCKER_HUB.test(host)) {
    return {
      key: [host, ...path].join("/"),
      host,
      scheme: scheme === "http" || scheme === "https" ? scheme : undefined,
    };
  }
  const key = path.length > 0 ? ["docker.io", ...path].join("/") : "https://index.docker.io/v1/";
  return { key, host: "registry-1.docker.io", scheme: "https" };
}
