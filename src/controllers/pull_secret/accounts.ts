import { ATTACHED_ANNOTATION } from "../../api/annotations/pull_secret.ts";
import { SECRET } from "../../api/kinds/core.ts";
import { SERVICE_ACCOUNT, type ServiceAccount } from "../../api/kinds/service_account.ts";
import type { Informer } from "../../runtime/cache/informer.ts";
import type { Informers } from "../../runtime/cache/informers.ts";
import type { Index } from "../../runtime/cache/store.ts";
import { hasAttachTo } from "../../model/attach/policy.ts";

/**
 * The cache of ServiceAccounts. It is filled once at the start, for entries whose Secret went while keywake was down,
 * and then dropped unless the feature is in use. Once in use it stays, since a write may still be on its way.
 */
export class Accounts {
  readonly informer: Informer<ServiceAccount>;
  readonly within: Index<ServiceAccount>;
  inUse: boolean;
  readonly #secrets: Informer;
  #scanned = false;

  constructor(informers: Informers) {
    const secrets = this.#secrets = informers.of(SECRET);
    const accounts = this.informer = informers.of(SERVICE_ACCOUNT);
    this.within = (namespace) => accounts.store.within(namespace);
    this.inUse = [...secrets.store.all()].some(hasAttachTo);
    secrets.store.subscribe((_, secret) => this.inUse ||= !!secret && hasAttachTo(secret));
    accounts.store.subscribe((_, each) => this.inUse ||= !!each && ATTACHED_ANNOTATION in each.metadata.annotations);
  }

  get needed(): boolean {
    this.#scanned ||= this.informer.complete && this.#secrets.complete;
    return this.inUse || !this.#scanned;
  }
}
