import { SECRET } from "../../api/kinds/core.ts";
import type { KubeObject } from "../../api/object.ts";
import { keyOf, refOf } from "../../api/ref.ts";
import { type Login, REGISTRY, type Registry } from "../../api/resources/registry.ts";
import { isOwnedBy } from "../../model/ownership.ts";
import { keyFor, keysNaming } from "../../runtime/keys.ts";
import { type Context, type Reconciler, type View, watch } from "../../runtime/reconciler.ts";
import { decide, type Observed, type Summary } from "./decide.ts";
import { readInputs, sourcesOf, versionOf } from "./inputs.ts";
import { loginProber } from "./prober.ts";
import { contentOf, isPullSecretOf, pullSecretOf, registryNameOn } from "./pull_secret.ts";

/** A queue key is one Registry, which may be gone. */
export function reconciler(context: Context): Reconciler<Observed> {
  const { informers, contents } = context;
  const [registries, secrets] = [informers.of(REGISTRY), informers.of(SECRET)];
  const madeFor = secrets.store.index(makerKeys);
  const naming = keysNaming(registries, (each) => [pullSecretOf(each), ...sourcesOf(each)]);
  const summaries = new WeakMap<Registry, Summary>();

  async function observe(key: string, view: View): Promise<Observed | undefined> {
    const ref = refOf(key);
    if (!registries.inScope(ref.namespace) || !secrets.inScope(ref.namespace)) return undefined;
    const registry = registries.get(ref.namespace, ref.name);
    const made = madeFor(key).filter(({ metadata }) => !metadata.deletionTimestamp);
    if (registry === undefined) return { is: "gone", ref, made };
    // Leave a Registry that is being deleted to the garbage collector, which may have been told to orphan the Secret.
    if (registry.metadata.deletionTimestamp !== undefined) return undefined;
    const { spec, metadata: { uid } } = registry;
    const sources = sourcesOf(registry).map((ref) => ({ ref, object: informers.find(ref) }));
    const version = spec ? versionOf(spec, sources) : "";
    // Read even for an invalid spec, or the runtime would forget a refused login.
    const lastLogin = view.lastCall<Login>(uid, version);
    if (spec === undefined) return { is: "invalid", registry };

    let summary = summaries.get(registry);
    if (summary?.version !== version) {
      const { warnings, obstacle, config } = await readInputs(spec, sources, contents);
      summary = { version, warnings, obstacle, wanted: config === undefined ? undefined : contentOf(config) };
      summaries.set(registry, summary);
    }
    const named = spec.credentialsSecretRef && informers.find(pullSecretOf(registry));
    const own = named && isPullSecretOf(named, registry) ? named : undefined;
    return {
      is: "valid",
      registry,
      spec,
      sources,
      ...summary,
      lastLogin,
      existing: own && { object: own, content: await contents.fingerprint(SECRET, own) },
      clash: named !== own,
      former: made.filter((each) => each !== own && isOwnedBy(each, registry)),
    };
  }

  return {
    checksOnTrigger: true,
    watches: [
      watch({ informer: registries, required: true, keys: (registry) => [keyFor(REGISTRY, registry)] }),
      watch({ informer: secrets, required: true, keys: (secret) => [...naming(secret), ...makerKeys(secret)] }),
    ],
    observe,
    decide,
    prober: loginProber(context),
  };
}

function makerKeys(secret: KubeObject): string[] {
  const name = registryNameOn(secret);
  return name === undefined ? [] : [keyOf({ kind: REGISTRY.kind, namespace: secret.metadata.namespace, name })];
}
