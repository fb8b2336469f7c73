const FIRST_DELAY_MS = 1000;
const LONGEST_DELAY_MS = 10 * 60_000;
const LONGEST_ASKED_MS = 24 * 3_600_000;

/**
 * How long to wait after the given number of failures (1 or more). The wait doubles, with jitter so that
 * retries spread out, and is never shorter than the receiver's `Retry-After`.
 */
export function retryDelayMs(failures: number, retryAfter?: string | null): number {
  const backoff = Math.min(FIRST_DELAY_MS * 2 ** (failures - 1), LONGEST_DELAY_MS) * (1 - Math.random() / 4);
  return Math.round(Math.max(backoff, Math.min(askedMs(retryAfter ?? ""), LONGEST_ASKED_MS)));
}

/** `Retry-After` is a count of seconds or an HTTP date. Anything else asks for nothing. */
function askedMs(retryAfter: string): number {
  return /^\d+$/.test(retryAfter) ? Number(retryAfter) * 1000 : Date.parse(retryAfter) - Date.now() || 0;
}
