import { transform } from "../../api/kind.ts";
import { connect } from "../../kube/connect.ts";
import { contextNames } from "../../kube/connect/find_target.ts";
import { Client } from "../../kube/client.ts";
import { ServerApi } from "../../kube/server_api.ts";
import { type Environment, readFlags } from "../flag.ts";
import { CONNECTION_FLAGS, SUBJECT_FLAGS } from "../flags.ts";
import type { Names } from "./suggest.ts";

/** Names from the kubeconfig, and from the cluster that the command would ask. */
export function namesFor(env: Environment): Names {
  return {
    contexts: (given) => contextNames({ ...readFlags(CONNECTION_FLAGS, given, env), env }),
    async objects(kind, _prefix, given) {
      const connection = await connect({ ...readFlags(CONNECTION_FLAGS, given, env), env });
      try {
        const api = new ServerApi(new Client(connection));
        const listed = { ...kind, metadataOnly: true };
        if (kind.version === undefined && !await api.discover(listed)) return [];
        const { namespace = connection.namespace ?? "default" } = readFlags(SUBJECT_FLAGS, given, env);
        const names: string[] = [];
        await api.list(listed, kind.namespaced ? { namespace } : {}, (raw) => {
          names.push(transform(kind, raw).metadata.name);
        });
        return names;
      } finally {
        connection.close();
      }
    },
  };
}
