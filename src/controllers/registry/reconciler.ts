import { SECRET } from "../../api/kinds/core.ts";
import type { KubeObject } from "../../api/object.ts";
import { describe, keyOf, type NamespacedName, type Ref, refOf } from "../../api/ref.ts";
import { parseServer } from "../../api/registry_server.ts";
import { REGISTRY, type Registry, type RegistrySpec } from "../../api/resources/registry.ts";
import { type Context, type Reconciler, type Watch, watch } from "../../runtime/reconciler.ts";
import type { Fingerprint } from "../../runtime/cache/fingerprint.ts";
import type { Informer } from "../../runtime/cache/informer.ts";
import { keyFor, keysNaming } from "../../runtime/keys.ts";
import { NOTHING, type Result, Stale } from "../../runtime/result.ts";
import { isOwnedBy } from "../../model/ownership.ts";
import type { Index } from "../../runtime/cache/store.ts";
import { decide, decideInvalid } from "./decide.ts";
import { type Inputs, readInputs, sourcesOf, versionOf } from "./inputs.ts";
import { Logins } from "./logins.ts";
import { contentOf, holds, isPullSecretOf, markedFor, pullSecretOf, removal } from "./pull_secret.ts";

/** All that is kept of a Registry's inputs, so that the values are read again only to publish them or to log in. */
interface Summary extends Pick<Inputs, "warnings"> {
  version: string;
  obstacle: Inputs["obstacle"];
  wanted: Fingerprint | undefined;
}

/** A key is one Registry, which may be gone. */
export class RegistryReconciler implements Reconciler<Result> {
  readonly watches: Watch[];
  readonly #registries: Informer<Registry>;
  readonly #secrets: Informer;
  readonly #madeFor: Index<KubeObject>;
  readonly #logins = new Logins();
  readonly #summaries = new WeakMap<Registry, Summary>();

  constructor(private readonly context: Context) {
    const registries = this.#registries = context.informers.of(REGISTRY);
    this.#secrets = context.informers.of(SECRET);
    this.#madeFor = this.#secrets.store.index(makerKeys);
    const naming = keysNaming(registries, (each) => [pullSecretOf(each), ...sourcesOf(each)]);
    registries.store.subscribe((before, after) => {
      if (before && before.metadata.uid !== after?.metadata.uid) this.#logins.forget(keyFor(REGISTRY, before));
    });
    this.watches = [
      watch({ informer: registries, required: true, keys: (registry) => [keyFor(REGISTRY, registry)] }),
      watch({ informer: this.#secrets, required: true, keys: (secret) => [...naming(secret), ...makerKeys(secret)] }),
    ];
  }

  triggered(key: string): void {
    const { namespace, name } = refOf(key);
    if (this.#registries.get(namespace, name)?.status.login?.result !== "Accepted") this.#logins.trigger(key);
  }

  onStoppedLeading(): void {
    this.#logins.clear();
  }

  decide(result: Result): Result {
    return result;
  }

  async observe(key: string): Promise<Result> {
    const ref = refOf(key);
    if (!this.#registries.inScope(ref.namespace) || !this.#secrets.inScope(ref.namespace)) return NOTHING;
    const registry = this.#registries.get(ref.namespace, ref.name);
    if (registry === undefined) return await this.#cleanUp(ref);
    // The garbage collector is at work, and may have been told to leave the Secret.
    if (registry.metadata.deletionTimestamp !== undefined) return NOTHING;
    return registry.spec ? await this.#evaluate(key, registry, registry.spec) : decideInvalid(registry, new Date());
  }

  async #evaluate(key: string, registry: Registry, spec: RegistrySpec): Promise<Result> {
    const { contents, settings } = this.context;
    const sources = sourcesOf(registry).map((ref) => ({ ref, object: this.#secrets.get(ref.namespace, ref.name) }));
    const version = versionOf(spec, sources);
    const read = () => readInputs(spec, sources, contents);
    const { warnings, obstacle, wanted } = await this.#summary(registry, version, read);
    const standing = spec.verify && !obstacle ? this.#logins.standing(key, version, registry.status.login) : undefined;

    const { namespace, name } = pullSecretOf(registry);
    const existing = spec.credentialsSecretRef && this.#secrets.get(namespace, name);
    const own = existing && isPullSecretOf(existing, registry) ? existing : undefined;
    // Taking back a Secret that was orphaned a moment ago would hand it to the garbage collector.
    if (own && !isOwnedBy(own, registry)) await this.#confirm(registry.metadata, registry);
    const present = own && { object: own, content: await contents.fingerprint(SECRET, own) };
    const accepted = !obstacle && (!spec.verify || standing?.login?.result === "Accepted");
    const publishes = accepted && existing === own && wanted && !(present && holds(present.content, wanted));
    const result = decide({
      registry,
      spec,
      sources: sources.map(({ ref }) => ref),
      obstacle,
      warnings,
      config: publishes ? (await read()).config : undefined,
      login: standing?.login,
      clash: existing !== own,
      present,
      former: this.#madeFor(key).filter((each) =>
        each !== own && isOwnedBy(each, registry) && !each.metadata.deletionTimestamp
      ),
    }, new Date());
    if (!standing?.due) return { ...result, requeueAfter: standing?.requeueAfter };

    const look = async (signal: AbortSignal) => {
      const { credentials, ca } = await read();
      const target = {
        server: parseServer(spec.server),
        credentials,
        ca,
        plainHttp: settings.plainHttpRegistries ?? [],
      };
      await this.#logins.attempt(key, version, target, signal);
    };
    return { ...result, look };
  }

  async #summary(registry: Registry, version: string, read: () => Promise<Inputs>): Promise<Summary> {
    const known = this.#summaries.get(registry);
    if (known?.version === version) return known;
    const { warnings, obstacle, config } = await read();
    const summary = { version, warnings, obstacle, wanted: config === undefined ? undefined : contentOf(config) };
    this.#summaries.set(registry, summary);
    return summary;
  }

  /** Throws `Stale` unless a live read shows the Registry as it was seen: at that version, or gone. */
  async #confirm({ namespace, name }: NamespacedName, seen: Registry | undefined): Promise<void> {
    await this.#registries.refresh(namespace, name);
    if (this.#registries.get(namespace, name)?.metadata.resourceVersion !== seen?.metadata.resourceVersion) {
      throw new Stale();
    }
  }

  /** The garbage collector does this too, so it needs no finalizer. A Secret that was orphaned on purpose stays. */
  async #cleanUp(ref: Ref): Promise<Result> {
    const left = this.#madeFor(keyOf(ref)).filter(({ metadata: { ownerReferences, deletionTimestamp } }) =>
      !deletionTimestamp && ownerReferences?.some(({ kind, name }) => kind === ref.kind && name === ref.name)
    );
    if (left.length === 0) return NOTHING;
    await this.#confirm(ref, undefined);
    return { changes: left.map((secret) => removal(secret, ref, `${describe(ref)} was deleted`)), conditions: [] };
  }
}

function makerKeys(secret: KubeObject): string[] {
  const name = markedFor(secret);
  return name === undefined ? [] : [keyOf({ kind: REGISTRY.kind, namespace: secret.metadata.namespace, name })];
}
