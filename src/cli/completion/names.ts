import { contextNames } from "../../kube/connect/find_target.ts";
import { type Environment, readFlags } from "../flag.ts";
import { CONNECTION_FLAGS, SUBJECT_FLAGS } from "../flags.ts";
import { withService } from "../service/open.ts";
import type { Names } from "./suggest.ts";

/** Names from the kubeconfig, and from the cluster or the keywake that the command would ask. */
export function namesFor(env: Environment): Names {
  return {
    contexts: (given) => contextNames({ ...readFlags(CONNECTION_FLAGS, given, env), env }),
    objects(kind, prefix, given) {
      const { namespace } = readFlags(SUBJECT_FLAGS, given, env);
      return withService({ given, env }, (service) => service.names(kind, namespace, prefix));
    },
  };
}
