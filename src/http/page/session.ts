// Values that survive a reload of the tab. Unlike a cookie, other tabs do not see them and no request sends them.

type Name = "token" | "namespace";

/** For a browser that refuses storage. */
const memory = new Map<Name, string | undefined>();

export function recall(name: Name): string | undefined {
  try {
    return memory.get(name) ?? sessionStorage.getItem(`keywake.${name}`) ?? undefined;
  } catch {
    return undefined;
  }
}

export function remember(name: Name, value: string | undefined): void {
  memory.set(name, value);
  try {
    if (value === undefined) sessionStorage.removeItem(`keywake.${name}`);
    else sessionStorage.setItem(`keywake.${name}`, value);
  } catch {
    // A reload then asks for the token again.
  }
}
