// The `Service` that reads the cluster directly, with the rights of the kubeconfig's user.
import { transform } from "../../api/kind.ts";
import { POD } from "../../api/kinds/pods.ts";
import type { Ref } from "../../api/ref.ts";
import { REPOSITORY } from "../../api/resources/repository.ts";
import { ROTATING_SECRET } from "../../api/resources/rotating_secret.ts";
import { CONTROLLERS } from "../../controllers/all.ts";
import { type Grant, resourceOf } from "../../kube/grant.ts";
import { planFor } from "../../query/plan/narrowed.ts";
import { notServed } from "../../query/status.ts";
import { Tracer } from "../../query/tracer.ts";
import { requestAbort, requestRotation } from "../../rollout/rotate.ts";
import { steererOf } from "../../rollout/steer.ts";
import type { Manager } from "../../runtime/manager.ts";
import { withCluster } from "../cluster.ts";
import type { Environment, Given } from "../flag.ts";
import { advising } from "../rights.ts";
import { notFound, resolve } from "../subject.ts";
import { type Named, NotFound, type Service } from "./service.ts";

export function fromCluster<T>(given: Given, env: Environment, use: (service: Service) => Promise<T>): Promise<T> {
  return withCluster(given, env, (cluster) => {
    const { api, settings, defaultNamespace } = cluster;
    const advice = (grants: Grant[] = [], readsAll = true) => advising(cluster, { grants, readsAll, hasRoute: true });

    /** `grants` are the rights that the command needs beyond reading. */
    async function about<Answer>(
      named: Named,
      ask: (manager: Manager, ref: Ref) => Promise<Answer | undefined>,
      grants?: Grant[],
    ): Promise<Answer> {
      const manager = await cluster.manager().catch(advice(grants));
      const ref = resolve(named, manager.kinds, defaultNamespace);
      return await ask(manager, ref).catch(advice(grants)) ?? notFound(ref);
    }

    const inNamespace = <Answer>(namespace = "") => (answer: Answer | undefined): Answer => {
      if (answer === undefined) throw new NotFound(notServed(namespace));
      return answer;
    };

    async function workloadOf(named: Named): Promise<Named> {
      const manager = await cluster.manager();
      const ref = resolve(named, [...manager.kinds, POD], defaultNamespace);
      return ref.kind === POD.kind ? await new Tracer(manager).workloadOfPod(ref) ?? notFound(ref) : named;
    }

    return use({
      trace: async (named, options) =>
        about(await workloadOf(named).catch(advice()), (manager, ref) => new Tracer(manager).trace(ref, options)),

      status: (namespace) =>
        cluster.manager().then((manager) => {
          const tracer = new Tracer(manager);
          return namespace === undefined ? tracer.status() : tracer.namespaceStatus(namespace);
        }).then(inNamespace(namespace), advice()),

      plan: (namespace, options) =>
        planFor(namespace, { api, settings, controllers: CONTROLLERS, ...options })
          .then(inNamespace(namespace), advice()),

      history: (named) => about(named, (manager, ref) => new Tracer(manager).history(ref)),

      rollout: (named) => about(named, (manager, ref) => new Tracer(manager).rollout(ref)),

      wait: (named, request) =>
        about(named, async (manager, ref) => {
          const mayWait = request.after !== undefined || manager.informers.find(ref) !== undefined;
          return mayWait ? await new Tracer(manager).follow(ref, request) : undefined;
        }),

      steer: (named, verb) =>
        about(named, async (manager, object) => {
          const steered = await steererOf(manager)(object, verb, "the command line");
          return steered && { object, ...steered };
        }, [{ verbs: ["create", "patch"], resources: ["configmaps"], namespaces: [settings.systemNamespace] }]),

      rotate: (named, { abort }) =>
        about(named, async (manager, object) => {
          const requested = await (abort ? requestAbort : requestRotation)(manager, object);
          return requested && { object, ...requested };
        }, [{
          verbs: ["patch"],
          resources: [resourceOf(ROTATING_SECRET)],
          namespaces: [named.namespace ?? defaultNamespace],
        }]),

      async names(kind, namespace = defaultNamespace) {
        const [listed, names] = [{ ...kind, metadataOnly: true }, [] as string[]];
        if (kind.version === undefined && !await api.discover(listed)) return names;
        await api.list(
          listed,
          kind.namespaced ? { namespace } : {},
          (raw) => names.push(transform(kind, raw).metadata.name),
        );
        return names;
      },

      async snapshots(named, options) {
        const ref = resolve(named, [REPOSITORY], defaultNamespace);
        const { listSnapshots } = await import("../../query/snapshots.ts");
        const namespaces = [ref.namespace];
        const read = [resourceOf(REPOSITORY), "persistentvolumeclaims", "pods", "pods/log"];
        const grants = [
          { verbs: ["get", "list"], resources: read, namespaces },
          { verbs: ["create", "list", "delete"], resources: ["jobs.batch"], namespaces },
        ];
        const listed = listSnapshots(api, ref, { image: settings.resticImage, ...options });
        return await listed.catch(advice(grants, false)) ?? notFound(ref);
      },
    });
  });
}
