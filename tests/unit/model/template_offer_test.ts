import assert from "node:assert/strict";
import { setImmediate as turn } from "node:timers/promises";
import { offerOf } from "../../../src/model/step.ts";
import { renderedOffer } from "../../../src/model/template/offer.ts";
import { parseContent } from "../../../src/runtime/cache/fingerprint.ts";
import { Deferred } from "../../../src/runtime/cache/shared_read.ts";

function templateWithOneInput() {
  const [input, output] = ["in", "out"].map((text) => parseContent({ metadata: {}, data: { key: btoa(text) } }));
  const link = { ref: { kind: "Secret", namespace: "a", name: "db" }, object: { metadata: {} } };
  const calls = { renders: 0, reads: 0 };
  const recipe = {
    template: { metadata: { generation: 1 } },
    inputs: new Map([["db", link]]),
    compiled: { render: () => (calls.renders++, output) },
    rendered: new Map(),
  };
  const read = () => turn().then(() => (calls.reads++, input.values));
  const offer = (values = read) =>
    renderedOffer(recipe, [offerOf({ ...link, content: input.fingerprint })], { values });
  return { offer, calls, expected: output.fingerprint };
}

Deno.test("a query gets a template's result though a worker that asked first gives up on a slow input", async () => {
  const { offer, expected } = templateWithOneInput();
  const givesUp = () => turn().then(() => Promise.reject(new Deferred("Secret a/db", Promise.resolve())));
  const [worker, query] = await Promise.allSettled([offer(givesUp), offer()]);
  assert.ok(worker.reason instanceof Deferred);
  assert.equal(query.value?.offered, expected);
});

Deno.test("callers that ask together share one render, and later ones read no input", async () => {
  const { offer, calls } = templateWithOneInput();
  await Promise.all([offer(), offer(), offer()]);
  const { reads } = calls;
  await offer();
  assert.deepEqual(calls, { renders: 1, reads });
});
