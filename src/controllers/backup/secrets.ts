import { Buffer } from "node:buffer";
import { SECRET } from "../../api/kinds/core.ts";
import { type KubeObject, NO_STRINGS, type StringMap } from "../../api/object.ts";
import type { Repository, RepositorySpec } from "../../api/resources/repository.ts";
import type { Contents } from "../../runtime/cache/contents.ts";
import type { Informer } from "../../runtime/cache/informer.ts";
import { locationOf } from "./location.ts";
import { nameFor } from "./names.ts";
import { type Digested, digestsOf, type Passwords, passwordsOf } from "./passwords.ts";

/** Shorter values turn up in any sentence. */
const SHORTEST_REDACTED = 4;

/** By location too, so that a Repository made again for another one never tries, or removes, these passwords there. */
export function keptNameOf({ metadata: { namespace, name } }: Repository, spec: RepositorySpec): string {
  return nameFor(name, "passwords", name, locationOf(namespace, spec).id);
}

export function redactor(encoded: string[]): (text: string) => string {
  const values = encoded.map((value) => Buffer.from(value, "base64").toString().trim())
    .filter(({ length }) => length >= SHORTEST_REDACTED).sort((a, b) => b.length - a.length);
  return (text) => values.reduce((redacted, value) => redacted.replaceAll(value, "[redacted]"), text);
}

/** Reads a Repository's two Secrets, and keeps only digests of them. */
export class Secrets {
  readonly #digestsIn: (secret: KubeObject) => Promise<ReadonlyMap<string, string>>;

  constructor(private readonly informer: Informer, private readonly contents: Contents) {
    this.#digestsIn = contents.deriving(SECRET, ({ data }) => digestsOf(data));
  }

  async passwords(repository: Repository, spec: RepositorySpec): Promise<Passwords> {
    const { namespace } = repository.metadata;
    const secret = await this.#digested(namespace, spec.secretRef.name);
    return passwordsOf(secret, await this.#digested(namespace, keptNameOf(repository, spec)));
  }

  async values({ secret, kept }: Passwords): Promise<{ secret: StringMap; kept: StringMap }> {
    return { secret: await this.#data(secret), kept: await this.#data(kept) };
  }

  async #digested(namespace: string, name: string): Promise<Digested> {
    const object = this.informer.get(namespace, name);
    return { name, object, digests: object && await this.#digestsIn(object) };
  }

  async #data(secret: KubeObject | undefined): Promise<StringMap> {
    return secret ? (await this.contents.values(SECRET, secret)).data : NO_STRINGS;
  }
}
