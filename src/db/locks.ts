import { sql } from "kysely";
import type { Db } from "./database.ts";

/** Named locks for background work. Holding one holds no transaction. */
export interface Locks {
  /** Runs `work` unless the lock is taken, here or on another replica. `lost` aborts if the lock slips away. */
  tryWith<T>(name: string, work: (lost: AbortSignal) => Promise<T>): Promise<T | undefined>;
}

/** Locks within this process, which is all that an embedded vault needs. */
export function localLocks(): Locks {
  const held = new Set<string>();
  return {
    async tryWith(name, work) {
      if (held.has(name)) return undefined;
      held.add(name);
      try {
        return await work(new AbortController().signal);
      } finally {
        held.delete(name);
      }
    },
  };
}

/** Waits for the tenant's uploads that are committing, and keeps others out until the transaction ends. */
export async function lockTenant(trx: Db, tenant: string): Promise<void> {
  await sql`select pg_advisory_xact_lock(hashtextextended(${tenant}, 1))`.execute(trx);
}

/**
 * The uploads' side of `lockTenant`. It never waits, so one tenant holds up no other: it returns the tenants that are
 * locked. Only a later statement sees what the last exclusive holder committed.
 */
export async function shareTenants(trx: Db, tenants: string[]): Promise<Set<string>> {
  const { rows } = await sql<{ name: string }>`select name from unnest(${tenants}::text[]) name
    where not pg_try_advisory_xact_lock_shared(hashtextextended(name, 1))`.execute(trx);
  return new Set(rows.map((row) => row.name));
}

export async function waitForTenant(db: Db, tenant: string): Promise<void> {
  await sql`select pg_advisory_xact_lock_shared(hashtextextended(${tenant}, 1))`.execute(db);
}
