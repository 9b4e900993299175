import type { LookupAddress } from "node:dns";
import { lookup } from "node:dns/promises";
import * as http from "node:http";
import * as https from "node:https";
import { HttpProxyAgent, HttpsProxyAgent } from "hpagent";
import { proxyFor } from "../../kube/connect/proxy.ts";
import { readUpTo } from "../../streams.ts";
import { until } from "../../time.ts";
import { VERSION } from "../../version.ts";
import { isForbiddenAddress } from "./addresses.ts";

/** A token is a few KiB at most. */
const LONGEST_BODY = 64 << 10;

export interface Reply {
  status: number;
  challenge?: string;
  location?: string;
  body: string;
}

export interface GetRequest {
  url: URL;
  authorization?: string;
  /** PEM certificates to trust in place of the public ones. */
  ca?: string;
  signal: AbortSignal;
}

export class ForbiddenAddress extends Error {
  override name = "ForbiddenAddress";
}

export function checked(addresses: LookupAddress[]): LookupAddress[] {
  if (addresses.some(({ address }) => isForbiddenAddress(address))) throw new ForbiddenAddress();
  return addresses;
}

/** One GET. It connects only to the addresses that it checked, so that DNS rebinding cannot get around the check. */
export async function get({ url, authorization, ca, signal }: GetRequest): Promise<Reply> {
  const secure = url.protocol === "https:";
  const proxy = proxyFor(url);
  const resolved = until(lookup(url.hostname.replace(/^\[|\]$/g, ""), { all: true }), signal);
  // Behind a proxy, a name may resolve there alone.
  const addresses = checked(await (proxy ? resolved.catch(() => []) : resolved));
  const route: https.RequestOptions = proxy ? { agent: new (secure ? HttpsProxyAgent : HttpProxyAgent)({ proxy }) } : {
    agent: false,
    lookup: (_, { all }, done) => done(null, all ? addresses : addresses[0]?.address ?? "", addresses[0]?.family),
  };
  const headers = { "user-agent": `keywake/${VERSION}`, ...authorization && { authorization } };
  const answered = new Promise<http.IncomingMessage>((resolve, reject) => {
    (secure ? https : http).request(url, { ...route, headers, ca, signal }, resolve).on("error", reject).end();
  });
  return await until(answered.then(read), signal);
}

async function read(reply: http.IncomingMessage): Promise<Reply> {
  const { statusCode: status = 0, headers: { location, "www-authenticate": challenge } } = reply;
  return { status, challenge, location, body: String(await readUpTo(reply, LONGEST_BODY) ?? "") };
}
