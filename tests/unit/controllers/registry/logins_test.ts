import assert from "node:assert/strict";
import { loginState } from "../../../../src/controllers/registry/decide.ts";
import { Informers } from "../../../../src/runtime/cache/informers.ts";
import { Evaluator } from "../../../../src/runtime/controller/evaluator.ts";
import { FakeClock } from "../../../support/clock.ts";

const login = (result, inputs = "1") => ({ inputs, result, message: "no" });

Deno.test("a replica that stops leading goes by the recorded login, whatever it was about to try", async () => {
  const refused = login("Refused");
  const observe = (_key, view) => view.lastCall("uid", "1");
  const decide = (last) => loginState(last, refused, "1");
  const evaluator = new Evaluator({ observe, decide }, new Informers({}, {}), new FakeClock(), { wake() {} });
  evaluator.trigger("harbor");
  assert.deepEqual(await evaluator.evaluate("harbor"), { login: undefined, dueIn: 0 });
  evaluator.pause();
  assert.deepEqual(await evaluator.evaluate("harbor"), { login: refused });
});

Deno.test("only an outage is retried unasked, and a trigger repeats any login", () => {
  const last = (result) => ({ output: login(result), age: 300, retryAfter: 1000 });
  for (
    const [probed, recorded, shown, dueIn] of [
      [{}, undefined, undefined, 0],
      [{}, login("Accepted", "older"), undefined, 0],
      [{}, login("Accepted"), "Accepted", undefined],
      [{ triggered: true }, login("Accepted"), undefined, 0],
      [{ last: last("Accepted"), triggered: true }, login("Accepted"), undefined, 0],
      [{}, login("Refused"), "Refused", undefined],
      [{ last: last("Refused") }, login("Unreachable"), "Refused", undefined],
      [{ last: last("Refused"), triggered: true }, undefined, undefined, 0],
      [{}, login("Unreachable"), "Unreachable", 0],
      [{ last: last("Unreachable") }, undefined, "Unreachable", 700],
      [{ last: last("Unreachable"), triggered: true }, undefined, "Unreachable", 0],
      [{}, login("NotAllowed"), "NotAllowed", 0],
      [{ last: last("NotAllowed") }, undefined, "NotAllowed", undefined],
    ]
  ) {
    const state = loginState(probed, recorded, "1");
    assert.deepEqual([state.login?.result, state.dueIn], [shown, dueIn], JSON.stringify([probed, recorded]));
  }
});
