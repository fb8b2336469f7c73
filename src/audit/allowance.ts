import { LRUCache } from "lru-cache";

/** A token bucket for each key, in this replica's memory. */
export interface Allowance {
  /** How long until the key has `cost` tokens; 0 if it has them now. */
  waitMs(key: string, cost?: number): number;
  spend(key: string, cost?: number): void;
  reset(key: string): void;
}

const MOST_REMEMBERED = 50_000;

/** A bucket holds `burst` tokens and gains one every `refillMs`. It is kept as the time at which it is full again. */
export function createAllowance(burst: number, refillMs: number): Allowance {
  const fullAt = new LRUCache<string, number>({ max: MOST_REMEMBERED });
  const debtMs = (key: string): number => Math.max((fullAt.get(key) ?? 0) - performance.now(), 0);
  return {
    waitMs: (key, cost = 1) => Math.max(debtMs(key) - (burst - cost) * refillMs, 0),
    spend: (key, cost = 1) =>
      void fullAt.set(key, performance.now() + Math.min(debtMs(key), burst * refillMs) + cost * refillMs),
    reset: (key) => void fullAt.delete(key),
  };
}
