import { type RawBuilder, sql } from "kysely";
import { parseRetryAfter } from "../contract/retry-after.ts";
import { NOW } from "../db/database.ts";

const FIRST_DELAY_MS = 1000;
const LONGEST_DELAY_MS = 10 * 60_000;
const LONGEST_ASKED_MS = 24 * 3_600_000;

/**
 * How long to wait after the given number of failures (1 or more). The wait doubles, with jitter so that
 * retries spread out, and is never shorter than the receiver's `Retry-After`.
 */
export function retryDelayMs(failures: number, retryAfter?: string | null): number {
  const backoff = Math.min(FIRST_DELAY_MS * 2 ** (failures - 1), LONGEST_DELAY_MS) * (1 - Math.random() / 4);
  const asked = Math.min((parseRetryAfter(retryAfter) ?? 0) * 1000, LONGEST_ASKED_MS);
  return Math.round(Math.max(backoff, asked));
}

/** So long from now, by the database's clock. */
export function after(ms: number): RawBuilder<Date> {
  return sql`${NOW} + ${ms} * interval '1 millisecond'`;
}
