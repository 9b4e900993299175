import { createInterface } from "node:readline";
import { Readable } from "node:stream";
import { PATIENT } from "../support/argocd.ts";
import { eventually, Hopeless } from "../support/eventually.ts";

/**
 * Watches a collection, such as "/api/v1/secrets", for all the tests of a file. The function that it returns is like
 * `admin.history`, which cannot serve here: with so many scenarios the API server soon forgets the early versions.
 */
export function useVersions(cluster, collection) {
  const seen = [];
  let input, ending;
  Deno.test.beforeAll(async () => {
    // Without a version, the watch would wait for a cache that a quiet collection does not advance.
    const response = await fetch(`${cluster.server}${collection}?watch=true&resourceVersion=0`, {
      client: cluster.httpClient,
      headers: { authorization: `Bearer ${cluster.token}` },
    });
    input = Readable.fromWeb(response.body);
    createInterface({ input }).on("line", (line) => seen.push(JSON.parse(line).object))
      .on("error", (error) => ending = error).on("close", () => ending ??= JSON.stringify(seen.at(-1)));
  });
  Deno.test.afterAll(() => void input.destroy());

  return async (first) => {
    const [from, to] = [first, await cluster.admin.get(first)].map(({ metadata }) => Number(metadata.resourceVersion));
    const versions = () =>
      seen.filter(({ metadata }) => metadata.uid === first.metadata.uid && Number(metadata.resourceVersion) >= from);
    await eventually(() => {
      if (ending) throw new Hopeless(`The watch of ${collection} has ended: ${ending}`);
      return Number(versions().at(-1)?.metadata.resourceVersion) >= to;
    }, PATIENT);
    return versions();
  };
}
