import assert from "node:assert/strict";
import { createAdmissionApp } from "../../../src/admission/app.ts";
import { asHttpError } from "../../../src/http/as_http_error.ts";
import { refuseParametersInBody } from "../../../src/http/query.ts";

/** As the listener passes on a request whose caller has hung up. */
function brokenOff(headers = {}) {
  const body = new ReadableStream({ pull: (stream) => stream.error(new Error("aborted")) });
  return new Request("http://127.0.0.1/validate", { method: "POST", body, headers });
}

Deno.test("a trigger whose body breaks off is the caller's doing, and no fault of keywake's", async () => {
  const error = await refuseParametersInBody({ entries: {} }, brokenOff()).catch((error) => error);
  assert.equal(asHttpError(error, "/v1/trigger").reason, "HungUp");
});

Deno.test("so is a review whose body breaks off, with a length or without", async () => {
  const app = createAdmissionApp({ validate: () => assert.fail("The webhook was called") });
  for (const headers of [{ "content-length": "10" }, { "transfer-encoding": "chunked" }]) {
    assert.equal((await app(brokenOff(headers))).status, 400);
  }
});
