import type { CallOptions, Grant } from "../../sdk/browser.ts";
import { type Loaded, useLoad } from "../state/use-load.ts";
import { vault } from "../state/vault.ts";

const POLL_MS = 5000;

/** What waits for the caller, the longest waiting first. */
export interface Inbox {
  requests: Grant[];
  reviews: Grant[];
}

export function useInbox(): Loaded<Inbox> {
  return useLoad(loadInbox, [], () => POLL_MS);
}

async function loadInbox(options: CallOptions): Promise<Inbox> {
  const [requests, reviews] = await Promise.all([
    vault.grants.list({ awaiting: "decision" }, options).all(),
    vault.grants.list({ awaiting: "review" }, options).all(),
  ]);
  return { requests: requests.reverse(), reviews: reviews.reverse() };
}
