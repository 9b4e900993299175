import { messageOf } from "../../../errors.ts";
import { ConditionError } from "../condition_error.ts";

type Causes = Record<string, [reason: string, cause: string]>;

const DENIED = "the S3 user may not do that; check who owns the topic, and its policy";

/** The gateway's own messages are empty. */
const ofSigning = (kind: string): Causes => ({
  InvalidAccessKeyId: ["CredentialsRefused", `it does not know the access key; check the keys in the ${kind}'s Secret`],
  SignatureDoesNotMatch: [
    "CredentialsRefused",
    `the secret key is wrong, or a proxy on the way changes the Host header; check the keys in the ${kind}'s Secret`,
  ],
  UserSuspended: ["CredentialsRefused", "the S3 user is suspended; enable it, or use another"],
  RequestTimeTooSkewed: ["ClockSkew", "its clock and keywake's are too far apart; set them right"],
});

const OF_BUCKETS: Causes = {
  ...ofSigning("BucketNotification"),
  NoSuchBucket: ["BucketMissing", "the bucket does not exist; create it, or correct spec.bucket"],
  AccessDenied: [
    "AccessDenied",
    "the S3 user may not do that; give the keys of the bucket's owner, who from Ceph 19 on also needs sns:Publish",
  ],
  NoSuchKey: ["GatewayRefused", "the bucket's owner does not see the topic; use an ObjectStore in the owner's tenant"],
  InvalidArgument: [
    "GatewayRefused",
    "it does not know one of spec.events; Ceph 16 has only ObjectCreated and ObjectRemoved",
  ],
};

const OF_TOPICS: Causes = {
  ...ofSigning("ObjectStore"),
  AccessDenied: ["AccessDenied", DENIED],
  AuthorizationError: ["AccessDenied", DENIED],
  InvalidInput: [
    "GatewayRefused",
    "it does not accept the topic's name or endpoint, or it holds a login and the gateway does not see HTTPS; " +
    "behind a proxy that ends TLS, set rgw_trust_forwarded_https",
  ],
};

export const refusal = explain.bind(undefined, OF_TOPICS);
export const bucketRefusal = explain.bind(undefined, OF_BUCKETS);

function explain(causes: Causes, endpoint: string, action: string, status: number, code?: string): ConditionError {
  const [reason, cause] = (code !== undefined && Object.hasOwn(causes, code) ? causes[code] : undefined) ??
    (isBusy(status)
      ? ["GatewayError", "keywake keeps trying, and the gateway's log may say more"]
      : ["GatewayRefused", "check that the ObjectStore's endpoint is a Ceph gateway's, with notifications enabled"]);
  const answer = [status, code ?? []].flat().join(" ");
  return new ConditionError(reason, `The gateway at ${endpoint} answered ${action} with ${answer}: ${cause}`);
}

export function isBusy(status: number): boolean {
  return status >= 500 || status === 429;
}

export function unreachable(endpoint: string, error: unknown): ConditionError {
  let root = error;
  while (root instanceof Error && root.cause instanceof Error) root = root.cause;
  const cause = messageOf(root).replace(/^error sending request.*?\): (client error \(\w+\): )?/s, "").slice(0, 200);
  if (!/certificate/i.test(cause)) {
    return new ConditionError("GatewayUnreachable", `Cannot reach the gateway at ${endpoint}: ${cause}`);
  }
  return new ConditionError(
    "CertificateRefused",
    `Cannot trust the gateway at ${endpoint}: ${cause}; put its authority in the key ca.crt of the ObjectStore's ` +
      "Secret and use a name that its certificate has, or set insecureSkipVerify",
  );
}
