import * as net from "node:net";

/** The proxy that kubectl would take from the environment for this URL. Go ignores ALL_PROXY, and an invalid proxy. */
export function proxyFor(url: URL, env = Deno.env.toObject()): URL | undefined {
  const variable = (name: string) => env[name] || env[name.toLowerCase()] || "";
  const proxy = variable(url.protocol === "https:" ? "HTTPS_PROXY" : "HTTP_PROXY");
  if (!proxy || url.hostname === "localhost") return undefined;
  const rules = ["127.0.0.0/8", "::1", ...variable("NO_PROXY").toLowerCase().split(",")];
  if (rules.some((rule) => matches(rule.trim(), url))) return undefined;
  return parseProxy(proxy.includes("://") ? proxy : `http://${proxy}`);
}

export function parseProxy(text: string): URL | undefined {
  // The "h" makes the proxy resolve the server's name, as with kubectl.
  const url = URL.parse(text.replace(/^socks5:/i, "socks5h:"));
  return url && ["http:", "https:", "socks5h:"].includes(url.protocol) ? url : undefined;
}

/** The URL's host, without the brackets of an IPv6 address. */
export function bareHost({ hostname }: URL): string {
  return hostname.replace(/^\[|\]$/g, "");
}

/** A NO_PROXY rule is `*`, a CIDR, or an address or domain with an optional port. */
function matches(rule: string, url: URL): boolean {
  const [, pattern = rule, port] = /^\[(.+)\]:(\d*)$/.exec(rule) ?? /^([^:]+):(\d*)$/.exec(rule) ?? [];
  if (port && port !== (url.port || (url.protocol === "https:" ? "443" : "80"))) return false;
  const host = bareHost(url);
  if (rule === "*") return true;
  if (net.isIP(host)) return inNetwork(host, pattern);
  // With a leading "." or "*.", a domain covers its subdomains but not itself.
  const domain = pattern.replace(/^\*\./, ".");
  return domain !== "" && (host === domain || host.endsWith(domain.startsWith(".") ? domain : `.${domain}`));
}

function inNetwork(address: string, cidr: string): boolean {
  const [family, bits] = net.isIPv4(address) ? ["ipv4", 32] as const : ["ipv6", 128] as const;
  const [network = "", prefix = String(bits)] = cidr.split("/");
  if (net.isIP(network) !== net.isIP(address) || !/^\d+$/.test(prefix) || Number(prefix) > bits) return false;
  // `isIP` takes an address with a zone, which BlockList refuses and Go never matches.
  if (network.includes("%")) return false;
  const list = new net.BlockList();
  list.addSubnet(network, Number(prefix), family);
  return list.check(address, family);
}
