import { isIP } from "node:net";
import * as v from "valibot";
import { formatDuration, parseDuration } from "../api/duration.ts";
import { type NameFilter, parseNameFilter, splitList } from "../api/names.ts";
import { quote } from "../api/text.ts";
import { choose, type TextSchema, toNamespaceName, typed } from "../api/values.ts";
import { UserError } from "../errors.ts";
import type { Address } from "../listener.ts";

export { boolean, integer, namespaceName, oneOf } from "../api/values.ts";

export function duration(least = 0, most?: number): TextSchema<number> {
  return v.pipe(
    typed((text) => parseDuration(text, most)),
    v.minValue(least, ({ input }) => `${formatDuration(input)} is too short; the least is ${formatDuration(least)}`),
  );
}

/** A list of choices. `all` or `*` is every one but those `onlyByName`, `none` is none, and `!name` leaves one out. */
export function someOf<Choice extends string>(
  choices: readonly Choice[],
  onlyByName: readonly Choice[] = [],
): TextSchema<Choice[]> {
  const all = choices.filter((choice) => !onlyByName.includes(choice));
  return typed((list) => {
    const words = splitList(list.toLowerCase());
    const excluded = words.filter((word) => word.startsWith("!")).map((word) => choose(word.slice(1), choices));
    const wanted = words.filter((word) => !word.startsWith("!"));
    if (wanted.includes("none")) {
      if (words.length === 1) return [];
      throw new UserError(`"none" cannot stand beside other entries; leave out one or the other`);
    }
    const included = wanted.length === 0 && excluded.length > 0
      ? all
      : wanted.flatMap((word) => word === "all" || word === "*" ? all : [choose(word, choices)]);
    return choices.filter((choice) => included.includes(choice) && !excluded.includes(choice));
  });
}

const NO_NAMESPACES = "it names no namespace; list some, or leave it out";

export const namespaceNames: TextSchema<string[]> = v.pipe(
  typed((list) => [...new Set(splitList(list).map(toNamespaceName))]),
  v.minLength(1, NO_NAMESPACES),
);

export const nameFilter: TextSchema<NameFilter> = v.pipe(
  typed(parseNameFilter),
  v.check(({ entries }) => entries.length > 0, NO_NAMESPACES),
);

/** `host:port`. As in Go, `:port` is every interface; a port alone stays on loopback. */
export const address: TextSchema<Address> = typed((input) => {
  const [, host = "127.0.0.1", port] = /^(?:(\[[\da-f:.]+\]|[\w.-]*):)?(\d{1,5})$/i.exec(input) ?? [];
  if (port === undefined || Number(port) > 65535) {
    throw new UserError(`${quote(input)} is not HOST:PORT; write it like 127.0.0.1:8080, [::1]:8080 or :8080`);
  }
  return { hostname: host.replace(/^\[|\]$/g, "") || "0.0.0.0", port: Number(port) };
});

/** Host names and IP addresses. With `withPorts`, each is written as in a URL, and a scheme is ignored. */
export function hosts(withPorts: boolean): TextSchema<string[]> {
  const parse = (word: string) => {
    if (!withPorts && isIP(word)) return word;
    const [, host, port = ""] = /^(?:https?:\/\/)?(\[[\da-f:.]+\]|[\w.-]+)(:\d{1,5})?\/?$/.exec(word) ?? [];
    const url = host === undefined ? null : URL.parse(`http://${host}${port}`);
    if (url && (withPorts || host === word)) return url.hostname + port;
    throw new UserError(
      `${quote(word)} is not a host; write a name or an IP address${withPorts ? ", with or without a port" : " alone"}`,
    );
  };
  // Not `splitList`, which takes the brackets of an IPv6 address for those of a list.
  return v.pipe(
    typed((list) => list.toLowerCase().split(/[\s,;]+/).filter(Boolean).map(parse)),
    v.minLength(1, "it names no host; list some, or leave it out"),
  );
}
