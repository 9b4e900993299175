import { parseToken } from "../../api/token.ts";

export interface ClientCertificate {
  cert: string;
  key: string;
}

export interface Credential {
  /** The value of the Authorization header. */
  authorization?: string;
  certificate?: ClientCertificate;
  /** When to renew the credential, in milliseconds since the epoch. */
  staleAt: number;
}

export type CredentialSource = () => Promise<Credential>;

/** `origin` names the token in errors. The token is validated here, because fetch's own error would quote it. */
export function bearer(token: string, origin: string): string {
  return `Bearer ${parseToken(token, origin)}`;
}

/** Limits the renewals of a credential that keeps being refused, or that arrives expired. */
const MIN_RENEWAL_GAP = 1000;

/** Keeps a credential until it is stale or refused. Callers that need a new one share a single renewal. */
export class CredentialCache {
  readonly #source: CredentialSource;
  #credential?: Credential;
  #staleAt = 0;
  #refusedAt = -Infinity;
  #renewal?: Promise<Credential>;

  constructor(source: CredentialSource) {
    this.#source = source;
  }

  get fresh(): Credential | undefined {
    return Date.now() < this.#staleAt ? this.#credential : undefined;
  }

  renew(): Promise<Credential> {
    return this.#renewal ??= this.#source()
      .then((credential) => {
        this.#staleAt = Math.max(credential.staleAt, Date.now() + MIN_RENEWAL_GAP);
        return this.#credential = credential;
      })
      .finally(() => this.#renewal = undefined);
  }

  /** The server answered 401 to this credential. */
  refuse(credential: Credential): void {
    if (credential !== this.#credential || Date.now() - this.#refusedAt < MIN_RENEWAL_GAP) return;
    this.#refusedAt = Date.now();
    this.#staleAt = 0;
  }
}
