import { StrongroomError } from "../contract/errors.ts";

export type Grouper<Item, Result> = (item: Item) => Promise<Result>;

export interface GroupOptions<Item, Result> {
  mostInFlight: number;
  /** While a group is in flight the next one fills, until it is worth starting or for this long. */
  patienceMs: number;
  /** An item's share of a full group. */
  weigh(item: Item): number;
  /** Answers each item, in order. */
  run(items: Item[]): Promise<Result[]>;
}

/** An item that has waited this long for its turn is refused, rather than served after its caller has gone. */
const LONGEST_WAIT_MS = 10_000;

/** With this much, a group's fixed cost is well shared, and waiting for more would only leave the processor idle. */
const ENOUGH_ITEMS = 30;
const ENOUGH_WEIGHT = 0.3;

interface Waiting<Item, Result> {
  item: Item;
  weight: number;
  since: number;
  resolve(result: Result): void;
  reject(error: unknown): void;
}

/** Lets calls that arrive together share one piece of work. A lone call waits for no timer. */
export function createGrouper<Item, Result>(options: GroupOptions<Item, Result>): Grouper<Item, Result> {
  const queue: Waiting<Item, Result>[] = [];
  let queuedWeight = 0;
  let inFlight = 0;
  let scheduled = false;
  let timer: NodeJS.Timeout | undefined;

  const worthStarting = (): boolean => queue.length >= ENOUGH_ITEMS || queuedWeight >= ENOUGH_WEIGHT;

  function takeGroup(): Waiting<Item, Result>[] {
    const stale = performance.now() - LONGEST_WAIT_MS;
    const group: Waiting<Item, Result>[] = [];
    let weight = 0;
    let taken = 0;
    for (const waiting of queue) {
      if (weight >= 1) break;
      taken++;
      queuedWeight -= waiting.weight;
      if (waiting.since < stale) {
        waiting.reject(new StrongroomError("unavailable", "The vault is too busy. Try again."));
      } else {
        group.push(waiting);
        weight += waiting.weight;
      }
    }
    queue.splice(0, taken);
    return group;
  }

  async function fly(group: Waiting<Item, Result>[]): Promise<void> {
    inFlight++;
    try {
      const results = group.length ? await options.run(group.map((waiting) => waiting.item)) : [];
      for (const [index, waiting] of group.entries()) waiting.resolve(results[index] as Result);
    } catch (error) {
      for (const waiting of group) waiting.reject(error);
    }
    inFlight--;
    dispatch();
  }

  function dispatch(): void {
    scheduled = false;
    clearTimeout(timer);
    timer = undefined;
    while (queue[0] && inFlight < options.mostInFlight) {
      const left = queue[0].since + options.patienceMs - performance.now();
      if (inFlight > 0 && !worthStarting() && left > 0) {
        timer = setTimeout(dispatch, left);
        return;
      }
      void fly(takeGroup());
    }
  }

  return (item) =>
    new Promise((resolve, reject) => {
      const weight = options.weigh(item);
      queue.push({ item, weight, since: performance.now(), resolve, reject });
      queuedWeight += weight;
      if (scheduled || (timer && !worthStarting())) return;
      // At the end of this turn of the event loop, so that calls that arrived together leave together.
      scheduled = true;
      setImmediate(dispatch);
    });
}
