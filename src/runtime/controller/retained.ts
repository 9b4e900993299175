/** Values by name, each kept for as long as some queue key uses it. It holds timers, and the last outside calls. */
export class Retained<T> {
  readonly #entries = new Map<string, { value: T; users: Set<string> }>();
  readonly #namesByKey = new Map<string, readonly string[]>();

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
    if (!entry.users.has(key)) this.#namesByKey.set(key, (this.#namesByKey.get(key) ?? []).concat(name));
    entry.users.add(key);
    return entry;
  }

  /** The key now uses these names and no others. A value that is left without a user is forgotten. */
  set(key: string, names: readonly string[] = []): void {
    for (const name of names) this.use(key, name);
    const used = this.#namesByKey.get(key);
    if (used === undefined) return;
    const wanted = new Set(names);
    for (const name of used.filter((each) => !wanted.has(each))) {
      const users = this.#entries.get(name)?.users;
      if (users?.delete(key) && users.size === 0) this.#entries.delete(name);
    }
    if (wanted.size > 0) this.#namesByKey.set(key, [...wanted]);
    else this.#namesByKey.delete(key);
  }

  clear(): void {
    this.#entries.clear();
    this.#namesByKey.clear();
  }
}
