import { createInterface } from "node:readline";
import { Readable } from "node:stream";
import { PATIENT } from "../support/argocd.ts";
import { eventually } from "../support/mod.ts";

/**
 * Watches a collection, such as "/api/v1/secrets", for all the tests of a file. The function that it returns is like
 * `admin.history`, which cannot serve here: with so many scenarios the API server soon forgets the early versions.
 */
export function useVersions(cluster, collection) {
  const seen = [];
  let input;
  Deno.test.beforeAll(async () => {
    const response = await fetch(`${cluster.server}${collection}?watch=true`, {
      client: cluster.httpClient,
      headers: { authorization: `Bearer ${cluster.token}` },
    });
    input = Readable.fromWeb(response.body);
    // A watch that breaks shows as a version that never comes.
    createInterface({ input }).on("line", (line) => seen.push(JSON.parse(line).object)).on("error", () => {});
  });
  Deno.test.afterAll(() => void input.destroy());

  return async (first) => {
    const [from, to] = [first, await cluster.admin.get(first)].map(({ metadata }) => Number(metadata.resourceVersion));
    const versions = () =>
      seen.filter(({ metadata }) => metadata.uid === first.metadata.uid && Number(metadata.resourceVersion) >= from);
    await eventually(() => Number(versions().at(-1)?.metadata.resourceVersion) >= to, PATIENT);
    return versions();
  };
}
