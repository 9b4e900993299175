import * as net from "node:net";

/** Link-local addresses, where clouds hand out a node's credentials, and two metadata services outside that range. */
const FORBIDDEN = new net.BlockList();
FORBIDDEN.addSubnet("169.254.0.0", 16, "ipv4");
FORBIDDEN.addSubnet("fe80::", 10, "ipv6");
FORBIDDEN.addSubnet("64:ff9b::a9fe:0", 112, "ipv6"); // The first range, through NAT64.
FORBIDDEN.addAddress("fd00:ec2::254", "ipv6");
FORBIDDEN.addAddress("100.100.100.200", "ipv4");

/** False for anything that is not an IP address. */
export function isForbiddenAddress(address: string): boolean {
  const bare = address.replace(/^\[|\]$/g, "").replace(/%.*/, "");
  const family = net.isIP(bare);
  return family !== 0 && FORBIDDEN.check(bare, family === 4 ? "ipv4" : "ipv6");
}

/** `allowed` holds hosts, which cover every port, and `host:port` pairs. */
export function allowsPlainHttp(allowed: readonly string[], { hostname, port }: URL): boolean {
  return allowed.includes(hostname) || allowed.includes(`${hostname}:${port || 80}`);
}

/** Why keywake does not send a request to this URL, whether a spec or a reply named it. */
export function urlRefusal(url: URL, plainHttp: readonly string[]): string | undefined {
  if (isForbiddenAddress(url.hostname)) return LINK_LOCAL;
  if (url.username !== "" || url.password !== "") return "has a login in its URL";
  if (url.protocol === "https:" || (url.protocol === "http:" && allowsPlainHttp(plainHttp, url))) return undefined;
  return "does not use HTTPS; an administrator can allow its host with keywake's --plain-http-registries";
}

export const LINK_LOCAL = "has a link-local address, to which keywake never connects";
