import { Webhook } from "standardwebhooks";
import { request } from "undici";
import { signingKeyOf } from "./config.ts";

const TIMEOUT_MS = 10_000;

/** How a call went. It names neither the URL nor the answer's body, so it is safe to log and to show. */
export interface Delivery {
  /** Absent if no answer came. */
  status?: number;
  /** The answer's `Retry-After`, for `retryDelayMs`. */
  retryAfter?: string;
  /** Such as `HTTP 503`, `ECONNREFUSED` or `timeout`. */
  summary: string;
}

export interface WebhookMessage {
  /** The same on every attempt, so that the receiver can drop repeats. */
  id: string;
  type: string;
  timestamp: Date;
  data: object;
}

/** One attempt at a Standard Webhooks call. It never throws. */
export function sendWebhook(
  to: { url: string; secret: string },
  { id, type, timestamp, data }: WebhookMessage,
  stop?: AbortSignal,
): Promise<Delivery> {
  const body = JSON.stringify({ type, timestamp, data });
  const now = new Date();
  const headers = {
    "webhook-id": id,
    "webhook-timestamp": String(Math.floor(now.getTime() / 1000)),
    "webhook-signature": new Webhook(signingKeyOf(to.secret), { format: "raw" }).sign(id, now, body),
  };
  return postJson(to.url, body, headers, stop);
}

/** Redirects are not followed: only the operator's configuration chooses where the vault calls. */
export async function postJson(
  url: string,
  body: string,
  headers: Record<string, string>,
  stop?: AbortSignal,
): Promise<Delivery> {
  const timeout = AbortSignal.timeout(TIMEOUT_MS);
  try {
    const answer = await request(url, {
      method: "POST",
      headers: { "content-type": "application/json", "user-agent": "strongroom", ...headers },
      body,
      signal: stop ? AbortSignal.any([stop, timeout]) : timeout,
    });
    await answer.body.dump();
    const status = answer.statusCode;
    return { status, retryAfter: answer.headers["retry-after"]?.toString(), summary: `HTTP ${status}` };
  } catch (error) {
    const { code } = error as { code?: unknown };
    return { summary: timeout.aborted ? "timeout" : typeof code === "string" ? code : "no answer" };
  }
}
