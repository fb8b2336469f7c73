import { LRUCache } from "lru-cache";
import { StrongroomError } from "../contract/errors.ts";

/** Also the bound on how many of a caller's requests can be waiting for a turn. */
const MOST_IN_PROGRESS = 4096;
const LONGEST_WAIT_MS = 10_000;
const MOST_REMEMBERED = 50_000;

/** Gives back what was taken. Call it once. */
export type Release = () => void;

/** Keeps one caller or tenant from using up a replica. Nothing here is shared between replicas. */
export interface Admission {
  /** Counts a request against its caller, or throws `rate_limited`. */
  enter(caller: string): Release;
  /** Waits until fewer than `most` others hold a turn in this lane, first come first served. */
  turn(lane: string, most: number): Promise<Release>;
}

interface Account {
  /** When the caller's allowance will be whole again. */
  wholeAt: number;
  inProgress: number;
  release: Release;
}

export function createAdmission(requestsPerSecond: number): Admission {
  const costMs = 1000 / requestsPerSecond;
  const accounts = new LRUCache<string, Account>({ max: MOST_REMEMBERED });
  const lanes = new Map<string, { holders: number; waiting: (() => void)[] }>();

  function open(caller: string): Account {
    const account: Account = { wholeAt: 0, inProgress: 0, release: () => void account.inProgress-- };
    accounts.set(caller, account);
    return account;
  }

  return {
    enter(caller: string): Release {
      const account = accounts.get(caller) ?? open(caller);
      const now = performance.now();
      const debtMs = Math.max(account.wholeAt - now, 0) + costMs;
      // A second's worth of requests may come at once.
      if (debtMs > 1000) throw limited(`over ${requestsPerSecond} requests a second`, "request_rate");
      if (account.inProgress >= MOST_IN_PROGRESS)
        throw limited(`${MOST_IN_PROGRESS} requests in progress`, "in_progress");
      account.wholeAt = now + debtMs;
      account.inProgress++;
      return account.release;
    },

    async turn(name: string, most: number): Promise<Release> {
      const lane = lanes.get(name) ?? { holders: 0, waiting: [] };
      lanes.set(name, lane);
      // A turn passes straight to the next in line, so that no newcomer can take it first.
      const release = (): void => {
        const next = lane.waiting.shift();
        if (next) next();
        else if (--lane.holders === 0) lanes.delete(name);
      };
      if (lane.holders < most) {
        lane.holders++;
        return release;
      }
      const since = performance.now();
      await new Promise<void>((resolve) => lane.waiting.push(resolve));
      if (performance.now() - since <= LONGEST_WAIT_MS) return release;
      release();
      throw new StrongroomError("unavailable", "This tenant has too many requests waiting. Try again.", {
        reason_code: "tenant_busy",
      });
    },
  };
}

function limited(excess: string, reason_code: string): StrongroomError {
  return new StrongroomError("rate_limited", `This caller has ${excess}. Slow down, or send batches.`, { reason_code });
}
