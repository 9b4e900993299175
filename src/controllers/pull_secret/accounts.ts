import { ATTACHED_ANNOTATION } from "../../api/annotations/pull_secret.ts";
import { SECRET } from "../../api/kinds/core.ts";
import { SERVICE_ACCOUNT, type ServiceAccount } from "../../api/kinds/service_account.ts";
import type { Informer } from "../../runtime/cache/informer.ts";
import type { Informers } from "../../runtime/cache/informers.ts";
import type { Index } from "../../runtime/cache/store.ts";
import { hasAttachTo } from "./wish.ts";

/**
 * The cache of ServiceAccounts. It is filled once at the start, for entries whose Secret went while keywake was down,
 * and then dropped unless the feature is in use. Once in use it stays, since a write may still be on its way.
 */
export class Accounts {
  readonly informer: Informer<ServiceAccount>;
  readonly within: Index<ServiceAccount>;
  inUse = false;

  constructor(informers: Informers) {
    const secrets = informers.of(SECRET);
    const accounts = this.informer = informers.of(SERVICE_ACCOUNT);
    this.within = (namespace) => accounts.store.within(namespace);
    const use = () => {
      if (this.inUse) return;
      this.inUse = true;
      accounts.hold();
    };
    secrets.store.subscribe((_, secret) => secret && hasAttachTo(secret) && use());
    accounts.store.subscribe((_, account) => account && ATTACHED_ANNOTATION in account.metadata.annotations && use());
    if ([...secrets.store.all()].some(hasAttachTo)) use();
    const release = accounts.hold();
    void Promise.all([accounts.synced(), secrets.synced()]).then(release);
  }
}
