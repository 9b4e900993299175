import type { V1SubjectAccessReview, V1TokenReview } from "@kubernetes/client-node";
import { builtIn } from "../kind.ts";
import { ObjectSchema } from "../object.ts";

const review = <Model>(kind: string, group: string) => builtIn<Model>(kind, { group, namespaced: false });

export const TOKEN_REVIEW = review<V1TokenReview>("TokenReview", "authentication.k8s.io")(ObjectSchema);
export const SUBJECT_ACCESS_REVIEW = review<V1SubjectAccessReview>("SubjectAccessReview", "authorization.k8s.io")(
  ObjectSchema,
);
