import { hash } from "node:crypto";
import { sql, type UpdateObject } from "kysely";
import { systemActor } from "../audit/record.ts";
import type { ErasureScope, TargetResult } from "../contract/erasures.ts";
import { type Db, NOW, readClock, type Tables } from "../db/database.ts";
import { after, retryDelayMs } from "../notify/retry.ts";
import { enact } from "./apply.ts";
import type { ErasureDeps } from "./deps.ts";
import { type ErasedItem, keyOf, listErased, toErased } from "./erased.ts";
import { inSlices } from "./plan.ts";
import type { TargetRow } from "./tables.ts";
import { type Erased, type Target, TargetFailure } from "./target.ts";
import { atLength } from "./transaction.ts";

export interface Connection {
  tenant: string;
  name: string;
  target: Target;
}

/** An attempt's row was reset or waived meanwhile. */
class Superseded extends Error {}

/** Makes one attempt at the target's longest-waiting erasure, if there is one. */
export async function propagate(deps: ErasureDeps, connection: Connection, stop: AbortSignal): Promise<boolean> {
  const { tenant, name, target } = connection;
  const next = deps.db
    .selectFrom("erasure_targets")
    .selectAll()
    .where((eb) => eb.and({ tenant, name }))
    .where("finished_at", "is", null)
    .where("next_attempt_at", "<=", NOW)
    .orderBy("next_attempt_at")
    .limit(1);
  if (!(await next.executeTakeFirst())) return false;

  const attempted = await deps.locks.tryWith(`target ${tenant} ${name}`, async (lost) => {
    const row = await next.executeTakeFirst();
    if (!row) return false;
    const signal = AbortSignal.any([stop, lost]);
    try {
      await confirm(deps, row, await attempt(deps, target, row, signal));
    } catch (error) {
      if (signal.aborted || error instanceof Superseded) return !signal.aborted;
      if (!(error instanceof TargetFailure)) throw error;
      await postpone(deps.db, row, error);
    }
    return true;
  });
  return attempted ?? false;
}

/** Deals with all that the target may be told now. It is finished only if that leaves nothing out. */
async function attempt(
  deps: ErasureDeps,
  target: Target,
  row: TargetRow,
  stop: AbortSignal,
): Promise<TargetResult["state"]> {
  const { db } = deps;
  const keys = await deps.keyring.of(db, row.tenant);
  const erasure = await db
    .selectFrom("erasures")
    .selectAll()
    .where("id", "=", row.erasure_id)
    .executeTakeFirstOrThrow();
  const all = await atLength(db, (trx) => listErased(trx, erasure));
  const items = all
    .filter((item) => target.accepts(item) && !item.on_hold && !(item.lost && item.type === "subject"))
    .sort((a, b) => (keyOf(a) < keyOf(b) ? -1 : 1));
  const state =
    items.length === 0
      ? "not_applicable"
      : await tell(db, target, row, items, (batch) => toErased(keys, erasure, batch), stop);
  // A held erasure tells its targets again on release. Any other would be receipted with this left out.
  const omission = erasure.state === "held" ? undefined : omissionOf(target, all);
  if (omission) throw new TargetFailure(omission);
  return state;
}

function omissionOf(target: Target, all: ErasedItem[]): string | undefined {
  const own = all.filter(target.accepts);
  if (own.some(({ on_hold }) => on_hold)) return "It is not told of some data yet, since a legal hold covers that.";
  if (own.some(({ type, lost }) => lost && type === "subject")) {
    return "The subject's id was lost in a restore. Request this subject's erasure again.";
  }
  if (target.retains && all.some(({ type, lost }) => lost && type === "artifact")) {
    return "The traces of some artifacts were lost in a restore. Delete those in the target yourself, then waive it.";
  }
  return undefined;
}

/** Tells the target, then asks it. Progress is saved after each call, and holds for as long as the items are the same. */
async function tell(
  db: Db,
  target: Target,
  row: TargetRow,
  items: ErasureScope[],
  describe: (batch: ErasureScope[]) => Erased,
  stop: AbortSignal,
): Promise<TargetResult["state"]> {
  const items_hash = hash("sha256", items.map(keyOf).join("\n"));
  const same = items_hash === row.items_hash;
  if (!same) await save(db, row, { items_hash, state: "pending", cursor: "" });
  const remaining = same ? items.filter((item) => keyOf(item) > row.cursor) : items;
  const pass = (batch: ErasureScope[]): Promise<void> => save(db, row, { cursor: batch.map(keyOf).at(-1) });

  const fresh = !same || row.state === "pending";
  for (const batch of inSlices(fresh ? remaining : [], target.batchSize)) {
    await target.erase(describe(batch), stop);
    await pass(batch);
  }
  if (!target.retains) return "acknowledged";
  if (fresh) await save(db, row, { state: "acknowledged", cursor: "", told_at: NOW });

  const unverified = fresh ? items : remaining;
  const size = target.checkSize ?? target.batchSize;
  for (const [index, batch] of inSlices(unverified, size).entries()) {
    if (await target.retains(describe(batch), stop)) {
      if (!fresh && +(await readClock(db)) - Number(row.told_at) >= (target.patienceMs ?? 0)) {
        await save(db, row, { told_at: NOW });
        for (const again of inSlices(unverified.slice(index * size), target.batchSize)) {
          await target.erase(describe(again), stop);
        }
      }
      throw new TargetFailure("It accepted the deletion, but still has some of the data.");
    }
    await pass(batch);
  }
  return "verified";
}

async function save(db: Db, row: TargetRow, change: UpdateObject<Tables, "erasure_targets">): Promise<void> {
  const { erasure_id, name, revision } = row;
  await db
    .updateTable("erasure_targets")
    .set(change)
    .where((eb) => eb.and({ erasure_id, name, revision }))
    .returning("name")
    .executeTakeFirstOrThrow(() => new Superseded());
}

async function confirm(deps: ErasureDeps, row: TargetRow, target_state: TargetResult["state"]): Promise<void> {
  await deps.db.transaction().execute(async (trx) => {
    await save(trx, row, { attempts: row.attempts + 1 });
    const event = { action: "erasure.confirm", erasure_id: row.erasure_id, target: row.name, target_state } as const;
    await enact(trx, deps, systemActor(row.tenant), [event]);
  });
}

/** `Retry-After` speaks for the whole target, so it holds back the target's other erasures too. */
async function postpone(db: Db, row: TargetRow, { message, retryAfter }: TargetFailure): Promise<void> {
  const attempts = row.attempts + 1;
  await sql`
    update erasure_targets
    set attempts = ${attempts}, error = ${message}, next_attempt_at = ${after(retryDelayMs(attempts, retryAfter))}
    where erasure_id = ${row.erasure_id} and name = ${row.name} and revision = ${row.revision}`.execute(db);
  if (retryAfter === undefined) return;
  await sql`
    update erasure_targets set next_attempt_at = greatest(next_attempt_at, ${after(retryDelayMs(1, retryAfter))})
    where tenant = ${row.tenant} and name = ${row.name} and finished_at is null`.execute(db);
}
