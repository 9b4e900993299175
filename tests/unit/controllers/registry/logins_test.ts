import assert from "node:assert/strict";
import { loginState } from "../../../../src/controllers/registry/decide.ts";
import { Probes } from "../../../../src/runtime/controller/probes.ts";
import { FakeClock } from "../../../support/clock.ts";

const login = (result, inputs = "1") => ({ inputs, result, message: "no" });

Deno.test("a replica that stops leading goes by the recorded login, whatever it was about to try", () => {
  const probes = new Probes({}, new FakeClock(), () => {});
  const refused = login("Refused");
  const state = () => loginState(probes.get("harbor", "uid", "1"), refused, "1");
  probes.trigger("harbor");
  assert.deepEqual(state(), { login: undefined, dueIn: 0 });
  probes.clear();
  assert.deepEqual(state(), { login: refused });
});

Deno.test("only an outage is retried unasked, and an accepted login is not repeated even on a trigger", () => {
  const last = (result) => ({ output: login(result), age: 300, retryAfter: 1000 });
  for (
    const [probed, recorded, shown, dueIn] of [
      [{}, undefined, undefined, 0],
      [{}, login("Accepted", "older"), undefined, 0],
      [{ triggered: true }, login("Accepted"), "Accepted", undefined],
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
