import { LRUCache } from "lru-cache";
import { createAllowance } from "../audit/allowance.ts";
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

export function createAdmission(requestsPerSecond: number): Admission {
  // A second's worth of requests may come at once.
  const rate = createAllowance(requestsPerSecond, 1000 / requestsPerSecond);
  const inProgress = new LRUCache<string, { count: number }>({
    max: MOST_REMEMBERED,
    memoMethod: () => ({ count: 0 }),
  });
  const lanes = new Map<string, { holders: number; waiting: (() => void)[] }>();

  return {
    enter(caller: string): Release {
      const open = inProgress.memo(caller);
      if (open.count >= MOST_IN_PROGRESS) throw limited(`${MOST_IN_PROGRESS} requests in progress`, "in_progress");
      if (!rate.take(caller)) throw limited(`over ${requestsPerSecond} requests a second`, "request_rate");
      open.count++;
      return () => void open.count--;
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
