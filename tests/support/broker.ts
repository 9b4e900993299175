import assert from "node:assert/strict";
import { run } from "./command.ts";
import { inRepository } from "./paths.ts";

const SCRIPT = inRepository("scripts/broker");

/** A real RabbitMQ of this test file's own. It boots while the rest is set up and other tests run. */
export function useBroker() {
  const broker = new Broker();
  Deno.test.beforeAll(() => {
    broker.ready = broker.up();
  });
  Deno.test.afterAll(() => broker.ready.finally(() => broker.down()));
  return broker;
}

class Broker {
  async up() {
    this.dir = Deno.makeTempDirSync({ prefix: "keywake-broker-" });
    globalThis.addEventListener("unload", () => this.down());
    await run(SCRIPT, ["up", this.dir]);
    const lines = Deno.readTextFileSync(`${this.dir}/env`).trim().split("\n");
    this.env = Object.fromEntries(lines.map((line) => line.split("=")));
    this.address = this.env.BROKER_AMQP;
  }

  down() {
    if (!this.dir) return;
    new Deno.Command(SCRIPT, { args: ["down", this.dir] }).outputSync();
    Deno.removeSync(this.dir, { recursive: true });
    this.dir = undefined;
  }

  /** Makes a vhost with a topic exchange. `keys()` gives the object keys of all the events that it has been sent. */
  async vhost(vhost, exchange) {
    await this.ready;
    await this.api("PUT", `vhosts/${vhost}`);
    await this.api("PUT", `exchanges/${vhost}/${exchange}`, { type: "topic", durable: true });
    await this.api("PUT", `queues/${vhost}/all`, {});
    await this.api("POST", `bindings/${vhost}/e/${exchange}/q/all`, { routing_key: "#" });
    const keys = new Set();
    return {
      addUser: async (user, password) => {
        await this.api("PUT", `users/${user}`, { password, tags: "" });
        await this.api("PUT", `permissions/${vhost}/${user}`, { configure: ".*", write: ".*", read: ".*" });
      },
      keys: async () => {
        const request = { count: 10_000, ackmode: "ack_requeue_false", encoding: "auto" };
        for (const { payload } of await this.api("POST", `queues/${vhost}/all/get`, request)) {
          keys.add(JSON.parse(payload).Records[0].s3.object.key);
        }
        return keys;
      },
      /** The user of each connection that the broker has accepted, in order. Its API lists them only seconds later. */
      logins: () =>
        [...Deno.readTextFileSync(`${this.dir}/broker.log`).matchAll(/user '(.*?)' authenticated .* vhost '(.*?)'/g)]
          .filter((match) => match[2] === vhost).map((match) => match[1]),
    };
  }

  async api(method, path, body?) {
    const headers = {
      authorization: `Basic ${btoa(`admin:${this.env.BROKER_PASSWORD}`)}`,
      "content-type": "application/json",
    };
    const response = await fetch(`${this.env.BROKER_API}/api/${path}`, { method, headers, body: JSON.stringify(body) });
    const text = await response.text();
    assert.ok(response.ok, `The broker answered ${response.status}: ${text}`);
    return text && JSON.parse(text);
  }
}
