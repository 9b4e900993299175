import * as v from "valibot";
import type { Kind } from "../../api/kind.ts";
import { SUBJECT_ACCESS_REVIEW, TOKEN_REVIEW } from "../../api/kinds/reviews.ts";
import type { Writes } from "../../api/models.ts";
import type { KubeObject } from "../../api/object.ts";
import type { Client } from "../../kube/client.ts";
import { ApiError, hasCode } from "../../kube/errors.ts";
import type { PolicyRule } from "../../runtime/reconciler.ts";
import { HttpError, unauthorized } from "../http_error.ts";

export const REVIEW_RBAC: readonly PolicyRule[] = [
  { kind: TOKEN_REVIEW, verbs: ["create"] },
  { kind: SUBJECT_ACCESS_REVIEW, verbs: ["create"] },
];

/** A token for this audience works at keywake only: the API server refuses it. */
const AUDIENCE = "keywake";

/** Limits concurrent TokenReviews: any unauthenticated caller causes one, and could flood the API server. */
export const MOST_TOKEN_REVIEWS = 64;

const UserSchema = v.object({
  username: v.string(),
  uid: v.optional(v.string()),
  groups: v.optional(v.array(v.string())),
  extra: v.optional(v.record(v.string(), v.array(v.string()))),
});

const AuthenticatedSchema = v.object({ status: v.object({ authenticated: v.literal(true), user: UserSchema }) });
const AllowedSchema = v.object({ status: v.object({ allowed: v.literal(true) }) });

export type KubernetesUser = v.InferOutput<typeof UserSchema>;

export interface ResourceAttributes {
  verb: string;
  group: string;
  resource: string;
  namespace?: string;
  name?: string;
}

/** Sends TokenReviews and SubjectAccessReviews. Nothing is cached, so a revocation holds at once. */
export class Reviewer {
  #tokenReviews = 0;

  constructor(private readonly client: Pick<Client, "request">) {}

  async identify(token: string): Promise<KubernetesUser | undefined> {
    if (this.#tokenReviews >= MOST_TOKEN_REVIEWS) {
      throw new HttpError(429, "TooManyRequests", "Too many tokens are being checked; try again in a second", {
        "retry-after": "1",
      });
    }
    this.#tokenReviews++;
    try {
      for (const audiences of [undefined, [AUDIENCE]]) {
        const reply = await this.#create(TOKEN_REVIEW, { token, audiences });
        const review = v.safeParse(AuthenticatedSchema, reply);
        if (review.success) return review.output.status.user;
      }
    } finally {
      this.#tokenReviews--;
    }
  }

  async allows({ username, ...user }: KubernetesUser, resourceAttributes: ResourceAttributes): Promise<boolean> {
    const spec = { user: username, ...user, resourceAttributes };
    return v.is(AllowedSchema, await this.#create(SUBJECT_ACCESS_REVIEW, spec));
  }

  async #create<Model, Spec>(
    { group, kind, plural: resource }: Kind<KubeObject, Model>,
    spec: Spec & Writes<{ spec: Spec }, Model>,
  ): Promise<unknown> {
    try {
      const body = { apiVersion: `${group}/v1`, kind, spec };
      return await this.client.request({ method: "POST", path: `/apis/${group}/v1/${resource}`, body });
    } catch (error) {
      // The API server's message is left out, since it could quote the token.
      if (hasCode(error, 403)) {
        throw unauthorized(
          "This is not one of keywake's static tokens, and keywake may not check Kubernetes tokens; " +
            `grant it "create" on ${resource}.${group}`,
        );
      }
      const cause = error instanceof ApiError ? `answered ${error.code}` : "cannot be reached";
      throw new HttpError(503, "Unavailable", `Cannot check the token: the API server ${cause}; try again`);
    }
  }
}
