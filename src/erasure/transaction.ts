import { setTimeout as sleep } from "node:timers/promises";
import { sql } from "kysely";
import { type SealDeps, sealNow } from "../audit/seal.ts";
import { allowLongStatements, type Db } from "../db/database.ts";
import { lockTenant } from "../db/locks.ts";

const SEAL_PATIENCE_MS = 2000;

/** A transaction whose statements take as long as its artifacts need, but that waits only briefly for a lock. */
export function atLength<T>(db: Db, work: (trx: Db) => Promise<T>): Promise<T> {
  return db.transaction().execute(async (trx) => {
    await allowLongStatements(trx);
    await sql`set local lock_timeout = '5s'`.execute(trx);
    return work(trx);
  });
}

/** A transaction during which none of the tenant's uploads, erasures, holds or expiries commits. */
export function exclusively<T>(db: Db, tenant: string, work: (trx: Db) => Promise<T>): Promise<T> {
  return atLength(db, async (trx) => {
    await lockTenant(trx, tenant);
    return work(trx);
  });
}

/**
 * Gives what has just committed a moment to reach the bucket's log before it is answered, so that losing the database
 * next does not undo it. A slow or failing bucket does not fail the answer: the sealer catches up.
 */
export async function awaitLog(deps: SealDeps, tenant: string): Promise<void> {
  await Promise.race([sealNow(deps, tenant).catch(() => {}), sleep(SEAL_PATIENCE_MS, undefined, { ref: false })]);
}
