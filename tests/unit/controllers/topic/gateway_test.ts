import assert from "node:assert/strict";
import { GatewayClient } from "../../../../src/controllers/topic/gateway/client.ts";
import { WriteQueue } from "../../../../src/controllers/topic/gateway/write_queue.ts";
import { parseErrorCode, parsePage } from "../../../../src/controllers/topic/gateway/replies.ts";
import { ConditionError } from "../../../../src/controllers/topic/condition_error.ts";
import { SYSTEM_CLOCK } from "../../../../src/time.ts";
import { makeSelfSigned } from "../../../support/certificates.ts";

Deno.test("writes that queued behind an unanswered one fail with it, and later ones are tried", async () => {
  const queue = new WriteQueue();
  const tried = [];
  const write = (name, reason?) =>
    queue.run(() => {
      tried.push(name);
      return reason ? Promise.reject(new ConditionError(reason, name)) : Promise.resolve();
    });
  const results = await Promise.allSettled([
    write("refused", "GatewayRefused"),
    write("silent", "GatewayUnreachable"),
    write("queued"),
  ]);
  await write("later");
  assert.deepEqual(results.map(({ reason }) => reason.message), ["refused", "silent", "silent"]);
  assert.deepEqual(tried, ["refused", "silent", "later"]);
});

Deno.test("a reply that is not a gateway's is named as such, and never quoted", () => {
  const broken = "<ListTopicsResponse><ListTopicsResult><Topics><member><Name>hunter2</Name></member></Topics>";
  for (const reply of ["", "hunter2", "<html>hunter2</html>", "<a hunter2", broken]) {
    assert.throws(
      () => parsePage(reply),
      ({ reason, message }) => reason === "NotAGateway" && !/hunter2/.test(message),
    );
  }
  assert.equal(parseErrorCode("<ErrorResponse><Error><Code>NotFound</Code></Error></ErrorResponse>"), "NotFound");
  assert.equal(parseErrorCode("<Error><Code>amqp://u:hunter2@host</Code></Error>"), undefined);
});

Deno.test("the next page's token is found where Ceph puts it, and where the API that it follows does", () => {
  const token = "<NextToken>a&amp;b</NextToken>";
  const page = (inside, beside) =>
    `<ListTopicsResponse><ListTopicsResult><Topics/>${inside}</ListTopicsResult>${beside}</ListTopicsResponse>`;
  const tokens = [page("", token), page(token, ""), page("", "")].map((xml) => parsePage(xml).next);
  assert.deepEqual(tokens, ["a&b", "a&b", undefined]);
});

/** Lists the topics of a server that has this many empty pages, and resolves to how many were read. */
async function readPages(pages, pair?) {
  let read = 0;
  await using server = Deno.serve({ hostname: "127.0.0.1", port: 0, ...pair, onListen() {} }, async (request) => {
    await request.text();
    const next = ++read < pages ? "<NextToken>a</NextToken>" : "";
    return new Response(
      `<ListTopicsResponse><ListTopicsResult><Topics/></ListTopicsResult>${next}</ListTopicsResponse>`,
    );
  });
  const client = new GatewayClient(
    { endpoint: `${pair ? "https" : "http"}://127.0.0.1:${server.addr.port}`, region: "a", skipVerify: false },
    { accessKey: "a", secretKey: "s", ca: pair?.cert },
    SYSTEM_CLOCK,
  );
  await client.list(new Map(), new AbortController().signal).finally(() => client.close());
  return read;
}

Deno.test("a gateway may be its own CA", async () => {
  assert.equal(await readPages(2, await makeSelfSigned()), 2);
});

Deno.test("a list that never ends is given up", async () => {
  await assert.rejects(readPages(Infinity), /within 1000 pages/);
});

Deno.test("a listing takes in the writes made since it began, and the next one starts afresh", async () => {
  const [asked, answer] = [Promise.withResolvers(), Promise.withResolvers()];
  await using server = Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, async (request) => {
    const action = new URLSearchParams(await request.text()).get("Action");
    if (action === "ListTopics") await (asked.resolve(), answer.promise);
    const result = `<${action}Result><Topics/><TopicArn>arn</TopicArn></${action}Result>`;
    return new Response(`<${action}Response>${result}</${action}Response>`);
  });
  const target = { endpoint: `http://127.0.0.1:${server.addr.port}`, region: "a", skipVerify: false };
  const client = new GatewayClient(target, { accessKey: "a", secretKey: "s" }, SYSTEM_CLOCK);
  const { signal } = new AbortController();
  const listing = client.list(new Map(), signal);
  await asked.promise;
  for (const name of ["during", "deleted"]) await client.put(name, {}, signal);
  answer.resolve();
  const { topics } = await listing;
  await client.put("after", {}, signal);
  await client.delete("deleted", "arn", signal);
  assert.deepEqual([...topics.keys()], ["during", "after"]);
  assert.equal((await client.list(new Map(), signal).finally(() => client.close())).topics.size, 0);
});
