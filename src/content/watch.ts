import { StrongroomError } from "../contract/errors.ts";
import type { Ask, Gate, Pass } from "./gate.ts";

const CHECK_EVERY_MS = 500;
/** A download may go on for this long after the start of its last good check, and no longer. */
const LEASE_MS = 1900;

/** Keeps checking a download in progress, so that it stops within two seconds of the end of its access. */
export interface Watch {
  /** Passes the gate, and from then on keeps checking these artifacts in place of the earlier ones. */
  pass(ask: Ask): Promise<Pass[]>;
  /** Passes the gate again for one of them, and gives its row as it is now. */
  refresh(pass: Pass): Promise<Pass>;
  /** Throws once access has ended. */
  check(): void;
  onEnd(listener: () => void): void;
  close(): void;
}

export function createWatch(gate: Gate): Watch {
  let current: { ask: Ask; passes: Pass[] } | undefined;
  let timer: NodeJS.Timeout | undefined;
  let listener: (() => void) | undefined;
  let failure: unknown;
  let closed = false;

  function end(reason: unknown): void {
    if (closed) return;
    failure = reason;
    close();
    listener?.();
  }

  function close(): void {
    closed = true;
    clearTimeout(timer);
  }

  function renew(ask: Ask, passes: Pass[], checkedAt: number): void {
    current = { ask, passes };
    clearTimeout(timer);
    if (!closed) timer = setTimeout(recheck, CHECK_EVERY_MS, checkedAt);
  }

  function recheck(lastCheckedAt: number): void {
    const watched = current;
    if (!watched) return;
    const now = performance.now();
    const late = (): void => end(new StrongroomError("unavailable", "Access could not be confirmed in time."));
    timer = setTimeout(late, Math.max(lastCheckedAt + LEASE_MS - now, CHECK_EVERY_MS));
    gate({ ...watched.ask, earlier: watched.passes }).then((passes) => {
      if (current === watched) renew(watched.ask, passes, now);
    }, end);
  }

  return {
    async pass(ask) {
      const now = performance.now();
      const passes = await gate(ask);
      renew(ask, passes, now);
      return passes;
    },
    async refresh(pass) {
      const [fresh] = await gate({ ...(current?.ask as Ask), ids: [pass.row.id], earlier: [pass] });
      return fresh as Pass;
    },
    check() {
      if (failure) throw failure;
    },
    onEnd(next) {
      listener = next;
    },
    close,
  };
}
