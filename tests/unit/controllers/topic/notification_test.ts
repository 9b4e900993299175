import assert from "node:assert/strict";
import { transform } from "../../../../src/api/kind.ts";
import { BUCKET_NOTIFICATION } from "../../../../src/api/resources/bucket_notification.ts";
import { BucketClient } from "../../../../src/controllers/topic/gateway/bucket.ts";
import { configurationOf } from "../../../../src/controllers/topic/gateway/notification.ts";
import { parseNotifications } from "../../../../src/controllers/topic/gateway/replies.ts";
import { WriteQueue } from "../../../../src/controllers/topic/gateway/write_queue.ts";
import { desiredNotification } from "../../../../src/controllers/topic/notification/desired.ts";

const read = (fields) =>
  transform(BUCKET_NOTIFICATION, {
    metadata: { namespace: "a", name: "n", uid: "1", resourceVersion: "1" },
    spec: { bucket: "photos", topic: "t", credentialsSecretRef: { name: "owner" }, ...fields },
  });
const rules = (group, ...pairs) => ({ filter: { [group]: pairs.map(([name, value]) => ({ name, value })) } });
const regex = (pattern) => rules("keyFilters", ["regex", pattern]);

Deno.test("what the gateway would drop, misread or abort on is refused with its fix", () => {
  for (
    const [fields, problem] of [
      [{ bucket: "s3://photos" }, /^spec.bucket: .*the name alone/],
      [{ bucket: "photos?notification" }, /^spec.bucket/],
      [{ events: ["s3:ObjectCreate:*"] }, /did you mean "s3:ObjectCreated:\*"/],
      [rules("keyFilters", ["sufix", "a"]), /did you mean "suffix"/],
      [rules("keyFilters", ["prefix", "a"], ["Prefix", "b"]), /"prefix" is given twice/],
      [rules("metadataFilters", ["Color", "a"], ["x-amz-meta-color", "b"]), /given twice/],
      [rules("metadataFilters", ["my color", "a"]), /not the name of a header/],
      [rules("metadataFilters", ["Content-Type", "a"]), /only x-amz-meta- headers/],
      [rules("metadataFilters", ["x-amz-storage-class", "a"]), /only x-amz-meta- headers/],
      [rules("metadataFilters", ["my_key", "a"]), /write "-"/],
      [rules("keyFilters", ["suffix", "*.jpg"]), /leave out the "\*"/],
      [rules("keyFilters", ["prefix", "images/*"]), /leave out the "\*"/],
      [rules("keyFilters", ["prefix", "/images/"]), /begins with "\/"/],
      ...["\\.jpg$", "\\.(jpe?g|png)$", "^images/"].map((pattern) => [regex(pattern), /the whole key/]),
      [rules("tagFilters", ["a", "1"], ["a", "2"]), /given twice/],
      [rules("tagFilters", ["a", "\n"]), /one line of text/],
      ...["*.jpg", "(a", "a{", "(?i)a", "(?<n>a)", "(?<=a)b", "\\p{L}", "[\\w-.]", "[a[.b]", "(a{999}){999}", "[é-ü]"]
        .map((pattern) => [regex(pattern), /not a regular expression/]),
    ]
  ) assert.match(read(fields).problem ?? "", problem, JSON.stringify(fields));
  for (const pattern of ["([0-9a-zA-Z\\._-]+)\\.jpe?g", "^a\\-\\d{4}/(?:b|c)[.]png$", "^images/.*", "/a\\*.*"]) {
    assert.equal(read(regex(pattern)).problem, undefined);
  }
});

Deno.test("a page that is no notification configuration does not count as an empty one", () => {
  assert.deepEqual(parseNotifications("<NotificationConfiguration></NotificationConfiguration>"), []);
  for (const reply of ["", "<html></html>", "<ListBucketResult/>"]) {
    assert.throws(() => parseNotifications(reply), { reason: "NotAGateway" });
  }
});

Deno.test("a notification that the gateway stores without its filter, or with another topic, is taken off again", async () => {
  const wanted = desiredNotification("id", "arn", read(rules("tagFilters", ["a", "1"])).spec);
  for (
    const [stored, message] of [
      [desiredNotification("id", "arn", read({}).spec), /did not keep the events and filters/],
      [{ ...wanted, arn: "other" }, /another tenant/],
    ]
  ) {
    let held;
    const request = ({ method }) => {
      if (method !== "GET") held = method === "PUT" ? configurationOf(stored) : undefined;
      return Promise.resolve({ status: 200, body: held ?? "<NotificationConfiguration/>" });
    };
    const bucket = new BucketClient({ request, queue: new WriteQueue(), assumeAttached() {} }, {}, {
      bucket: "b",
      id: "id",
    });
    await assert.rejects(bucket.attach(wanted), { reason: "NotStored", message });
    assert.equal(held, undefined);
  }
});
