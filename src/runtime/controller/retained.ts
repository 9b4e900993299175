/** Values by name, each kept for as long as some queue key uses it. It holds timers, and the last outside calls. */
export class Retained<T> {
  readonly #entries = new Map<string, { value: T; users: Set<string> }>();
  readonly #namesByKey = new Map<string, Set<string>>();

  constructor(private readonly create: () => T) {}

  /** The queue keys that use some value. */
  keys(): Iterable<string> {
    return this.#namesByKey.keys();
  }

  get(name: string): T | undefined {
    return this.#entries.get(name)?.value;
  }

  /** Creates the value, unless some key uses it already. */
  use(key: string, name: string): { value: T; users: ReadonlySet<string> } {
    const entry = this.#entries.get(name) ?? { value: this.create(), users: new Set<string>() };
    this.#entries.set(name, entry);
    this.#namesByKey.set(key, (this.#namesByKey.get(key) ?? new Set<string>()).add(name));
    entry.users.add(key);
    return entry;
  }

  /** The key now uses these names and no others. A value that is left without a user is forgotten. */
  set(key: string, names: readonly string[] = []): void {
    const dropped = this.#namesByKey.get(key);
    if (dropped) this.#namesByKey.delete(key);
    for (const name of names) {
      this.use(key, name);
      dropped?.delete(name);
    }
    for (const name of dropped ?? []) {
      const users = this.#entries.get(name)?.users;
      if (users?.delete(key) && users.size === 0) this.#entries.delete(name);
    }
  }

  clear(): void {
    this.#entries.clear();
    this.#namesByKey.clear();
  }
}
