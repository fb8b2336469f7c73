import type { Notice } from "./notify.ts";

const HEADINGS: Record<Notice["type"], string> = {
  "grant.requested": "Access requested",
  "grant.approved": "Access approved",
  "grant.denied": "Access denied",
  "grant.revoked": "Access revoked",
  "grant.emergency": "Emergency access taken",
  "grant.reviewed": "Emergency access reviewed",
  "grant.review_overdue": "Review of emergency access overdue",
  "principal.roles_changed": "Roles changed",
  "erasure.overdue": "Erasure overdue",
};

/** Slack refuses a section of more than 3,000 characters, and escaping can make five of one. */
const LONGEST_VALUE = 500;

/** Only the server's own link is markup. Every value is escaped plain text, so it can neither mention nor link. */
export function slackMessage({ type, data }: Notice, tenant: string, link: string): object {
  const heading = `${HEADINGS[type]} in ${tenant}`;
  const facts = Object.entries(data)
    .map(([name, value]) => [name.replaceAll("_", " "), [value].flat().join(", ")] as const)
    .filter(([, value]) => value !== "")
    .map(([name, value]) => ({ type: "section", text: plainText(`${name}: ${value}`) }));
  return {
    text: heading,
    unfurl_links: false,
    unfurl_media: false,
    blocks: [
      { type: "header", text: plainText(heading) },
      ...facts,
      { type: "section", text: { type: "mrkdwn", text: `<${link}|Open in Strongroom>`, verbatim: true } },
    ],
  };
}

function plainText(text: string): object {
  const line = text.replace(/[\s\p{Cc}\p{Bidi_Control}]+/gu, " ");
  const short = line.length > LONGEST_VALUE ? `${line.slice(0, LONGEST_VALUE).toWellFormed()}…` : line;
  const escaped = short.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
  return { type: "plain_text", text: escaped, emoji: false };
}
