import assert from "node:assert/strict";
import * as fc from "fast-check";
import { bodyOf } from "../../../src/model/notification/formats.ts";
import { holds } from "../../support/property.ts";

const MARKUP = [
  "<!channel>",
  "<users/all>",
  "<a href='x'>",
  "<at>all</at>",
  "[a](b)",
  "{{DATE(1)}}",
  "{{{",
  "&lt;",
  '"',
];
const hostile = fc.array(fc.oneof(fc.constantFrom(...MARKUP), fc.string())).map((parts) => parts.join(""));

const object = { kind: "Secret", namespace: "a", name: "db" };
const noticeWith = (cause) => ({
  id: "msg_1",
  event: "stalled",
  at: "noon",
  object,
  title: "Title",
  cause,
  next: "Next",
});
const body = (format, cause) => JSON.parse(bodyOf(format, noticeWith(cause)));
const unescaped = (text) => text.replaceAll("&lt;", "<").replaceAll("&gt;", ">").replaceAll("&amp;", "&");

Deno.test("in Slack and Google Chat a cause reads as it was written, and opens no tag", async () => {
  await holds(hostile, (cause) => {
    const { text: block } = body("slack", cause).blocks[1];
    const chat = body("google-chat", cause);
    assert.deepEqual([block.type, block.emoji, chat.text], ["plain_text", false, "Title"]);
    for (const text of [block.text, chat.cardsV2[0].card.sections[0].widgets[0].textParagraph.text]) {
      assert.doesNotMatch(text, /[<>]/);
      assert.equal(unescaped(text), cause);
    }
  });
  assert.equal(body("slack", "&".repeat(1500)).blocks[1].text.text.length, 3000);
});

Deno.test("in Teams a cause is a TextRun, which has no Markdown, and calls no function", async () => {
  await holds(hostile, (cause) => {
    const [run] = body("teams", cause).attachments[0].content.body[1].inlines;
    assert.equal(run.type, "TextRun");
    assert.doesNotMatch(run.text, /\{\{/);
    assert.equal(run.text.replaceAll(" ", ""), cause.replaceAll(" ", ""));
  });
});

Deno.test("a webhook has the envelope of Standard Webhooks", () => {
  assert.deepEqual(body("webhook", "<b>"), {
    type: "rotation.stalled",
    timestamp: "noon",
    data: { id: "msg_1", object, title: "Title", cause: "<b>", next: "Next" },
  });
});
