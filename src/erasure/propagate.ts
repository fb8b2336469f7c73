import { sql, type UpdateObject } from "kysely";
import { systemActor } from "../audit/record.ts";
import type { ErasureScope, TargetResult } from "../contract/erasures.ts";
import { type Db, NOW, readClock, type Tables } from "../db/database.ts";
import { retryDelayMs } from "../db/outbox.ts";
import { enact } from "./apply.ts";
import type { ErasureDeps } from "./deps.ts";
import { listErased } from "./erased.ts";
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

/** Tells the target, then asks it. Progress is saved after each call, so the next attempt goes on from there. */
async function attempt(
  deps: ErasureDeps,
  target: Target,
  row: TargetRow,
  stop: AbortSignal,
): Promise<TargetResult["state"]> {
  const { db } = deps;
  const { erasure_id } = row;
  const erasure = await db.selectFrom("erasures").selectAll().where("id", "=", erasure_id).executeTakeFirstOrThrow();
  const items = (await atLength(db, (trx) => listErased(trx, erasure)))
    .filter(target.accepts)
    .sort((a, b) => (keyOf(a) < keyOf(b) ? -1 : 1));
  if (items.length === 0) return "not_applicable";

  const keys = await deps.keyring.of(db, row.tenant);
  const after = (cursor: string): ErasureScope[] => items.filter((item) => keyOf(item) > cursor);
  function erasedOf(batch: ErasureScope[]): Erased {
    const ids = (wanted: ErasureScope["type"]): string[] =>
      batch.flatMap(({ type, id }) => (type === wanted ? id : []));
    const sealed = ids("subject").length > 0 ? erasure.sealed_subject : null;
    const subject = sealed ? keys.openText(`${erasure_id} subject`, sealed) : undefined;
    return { erasure_id, artifact_ids: ids("artifact"), run_ids: ids("run"), trace_ids: ids("trace"), subject };
  }

  const untold = row.state === "pending";
  if (untold) {
    for (const batch of inSlices(after(row.cursor), target.batchSize)) {
      await target.erase(erasedOf(batch), stop);
      await save(db, row, { cursor: keyOf(batch.at(-1)) });
    }
  }
  if (!target.retains) return "acknowledged";
  if (untold) await save(db, row, { state: "acknowledged", cursor: "", told_at: NOW });

  const unverified = after(untold ? "" : row.cursor);
  for (const [index, batch] of inSlices(unverified, target.checkSize ?? target.batchSize).entries()) {
    if (await target.retains(erasedOf(batch), stop)) {
      const waited = untold ? 0 : +(await readClock(db)) - Number(row.told_at);
      if (waited >= (target.patienceMs ?? 0)) {
        const rest = unverified.slice(index * (target.checkSize ?? target.batchSize));
        await save(db, row, { told_at: NOW });
        for (const again of inSlices(rest, target.batchSize)) await target.erase(erasedOf(again), stop);
      }
      throw new TargetFailure("It accepted the deletion, but still has some of the data.");
    }
    await save(db, row, { cursor: keyOf(batch.at(-1)) });
  }
  return "verified";
}

function keyOf(item?: ErasureScope): string {
  return item ? `${item.type} ${item.id}` : "";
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
  const after = (ms: number) => sql`${NOW} + ${ms} * interval '1 millisecond'`;
  await sql`
    update erasure_targets
    set attempts = ${attempts}, error = ${message}, next_attempt_at = ${after(retryDelayMs(attempts, retryAfter))}
    where erasure_id = ${row.erasure_id} and name = ${row.name} and revision = ${row.revision}`.execute(db);
  if (retryAfter === undefined) return;
  await sql`
    update erasure_targets set next_attempt_at = greatest(next_attempt_at, ${after(retryDelayMs(1, retryAfter))})
    where tenant = ${row.tenant} and name = ${row.name} and finished_at is null`.execute(db);
}
