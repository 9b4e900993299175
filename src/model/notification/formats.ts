// Formats a notice for each type of destination. Names and causes come from tenants, so they must never become markup.
import type { Notice } from "../../api/annotations/notification.ts";
import type { Format } from "../../api/notifications.ts";

const TYPES: Record<Notice["event"], string> = {
  "landed": "rotation.landed",
  "stalled": "rotation.stalled",
  "rolled-back": "rotation.rolled_back",
  "backup-failed": "backup.failed",
  "restore-failed": "restore.failed",
  "test": "test",
  "restarted": "workload.restarted",
  "changed": "source.changed",
};

/** Slack refuses a block with more than 3000 characters, and escaping can make one character five. */
const LONGEST_BLOCK = 3000;

/** Slack reads these three as markup in any text, and so does a Google Chat card. */
export function escaped(text: string): string {
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}

const footerOf = ({ at, id }: Notice) => `keywake, ${at}, ${id}`;

function slack(notice: Notice): unknown {
  const { title, cause, next } = notice;
  const plain = (text: string) => ({ type: "plain_text", text: escaped(text).slice(0, LONGEST_BLOCK), emoji: false });
  return {
    text: escaped(title),
    mrkdwn: false,
    unfurl_links: false,
    blocks: [
      ...[title, cause, next].map((text) => ({ type: "section", text: plain(text) })),
      { type: "context", elements: [plain(footerOf(notice))] },
    ],
  };
}

/** A TextBlock reads Markdown, and a TextRun does not. Both would expand `{{DATE(…)}}`. */
function teams(notice: Notice): unknown {
  const block = (text: string, style = {}) => (
    { type: "RichTextBlock", inlines: [{ type: "TextRun", text: text.replace(/\{(?=\{)/g, "{ "), ...style }] }
  );
  const body = [
    block(notice.title, { weight: "Bolder" }),
    block(notice.cause),
    block(notice.next),
    block(footerOf(notice), { isSubtle: true, size: "Small" }),
  ];
  const content = {
    $schema: "http://adaptivecards.io/schemas/adaptive-card.json",
    type: "AdaptiveCard",
    version: "1.4",
    body,
  };
  return { type: "message", attachments: [{ contentType: "application/vnd.microsoft.card.adaptive", content }] };
}

/** `text` has markup with no way to escape it, so it gets only the title, which holds nothing but an object's name. */
function googleChat(notice: Notice): unknown {
  const widgets = [notice.cause, notice.next, footerOf(notice)].map((text) => ({
    textParagraph: { text: escaped(text) },
  }));
  return { text: notice.title, cardsV2: [{ cardId: notice.id, card: { sections: [{ widgets }] } }] };
}

function webhook({ event, at, ...data }: Notice): unknown {
  return { type: TYPES[event], timestamp: at, data };
}

const FORMATTERS: Record<Format, (notice: Notice) => unknown> = { slack, teams, "google-chat": googleChat, webhook };

export function bodyOf(format: Format, notice: Notice): string {
  return JSON.stringify(FORMATTERS[format](notice));
}
