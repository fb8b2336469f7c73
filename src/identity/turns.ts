import { StrongroomError } from "../contract/errors.ts";

const MOST_WAITING_PER_LANE = 200;
const MOST_LANES = 1000;

export type Turns = <T>(lane: string, work: () => Promise<T>) => Promise<T>;

/**
 * Runs one piece of work at a time, taking the lanes in turn. However many sign-ins arrive, they use one
 * thread of the pool that uploads need, and a flood in one lane delays another by a single turn.
 */
export function createTurns(): Turns {
  const lanes = new Map<string, (() => void)[]>();
  let busy = false;

  function startNext(): void {
    const [first] = lanes;
    busy = first !== undefined;
    if (!first) return;
    const [lane, waiting] = first;
    lanes.delete(lane);
    waiting.shift()?.();
    if (waiting.length > 0) lanes.set(lane, waiting);
  }

  return async (lane, work) => {
    const waiting = lanes.get(lane) ?? [];
    if (waiting.length >= MOST_WAITING_PER_LANE || (waiting.length === 0 && lanes.size >= MOST_LANES)) {
      throw new StrongroomError("rate_limited", "Too many passwords are waiting to be checked. Try again shortly.", {
        retry_after_seconds: 2,
      });
    }
    await new Promise<void>((start) => {
      lanes.set(lane, waiting);
      waiting.push(start);
      if (!busy) startNext();
    });
    try {
      return await work();
    } finally {
      startNext();
    }
  };
}
