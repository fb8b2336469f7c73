import { StrongroomError } from "../contract/errors.ts";

const WAIT_MS = 10_000;
/** One tenant never takes all of the room. */
const TENANT_SHARE = 0.75;

/** One request's part of the budget. */
export interface Reservation {
  /** Waits for room if there is none, and fails with `unavailable` if none comes. */
  grow(bytes: number): Promise<void> | undefined;
  shrink(bytes: number): void;
  close(): void;
}

export interface Budget {
  open(tenant: string): Reservation;
  used(): number;
}

/** Bounds the bytes in flight for the whole process. Bytes count as they arrive, so a slow client holds few. */
export function createBudget(limit: number): Budget {
  const tenants = new Map<string, { used: number; open: Set<object> }>();
  const waiting = new Set<() => void>();
  let used = 0;

  function open(name: string): Reservation {
    const tenant = tenants.get(name) ?? { used: 0, open: new Set() };
    tenants.set(name, tenant);
    const self = { held: 0 };
    tenant.open.add(self);

    function change(bytes: number): void {
      self.held += bytes;
      tenant.used += bytes;
      used += bytes;
    }

    function take(bytes: number): boolean {
      // A tenant's oldest request may overdraw, or half-read bodies could fill the budget and all wait for each other.
      const fits =
        (used + bytes <= limit && tenant.used + bytes <= limit * TENANT_SHARE) ||
        (used + bytes <= limit * 2 && tenant.open.values().next().value === self);
      if (fits) change(bytes);
      return fits;
    }

    function wait(bytes: number): Promise<void> {
      return new Promise((resolve, reject) => {
        const timer = setTimeout(() => {
          waiting.delete(retry);
          reject(new StrongroomError("unavailable", "Too many bytes are in flight. Try again."));
        }, WAIT_MS);
        const retry = (): void => {
          if (tenant.open.has(self) && !take(bytes)) return;
          clearTimeout(timer);
          waiting.delete(retry);
          resolve();
        };
        waiting.add(retry);
      });
    }

    function shrink(bytes: number): void {
      change(-Math.min(bytes, self.held));
      for (const retry of waiting) retry();
    }

    return {
      grow: (bytes) => (take(bytes) ? undefined : wait(bytes)),
      shrink,
      close() {
        tenant.open.delete(self);
        shrink(self.held);
      },
    };
  }

  return { open, used: () => used };
}
