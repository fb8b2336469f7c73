import { noteLateLinks } from "../catalog/admission.ts";
import { StrongroomError } from "../contract/errors.ts";
import type { Db } from "../db/database.ts";
import { codeOf } from "../db/failures.ts";
import { shareTenant } from "../db/locks.ts";
import { isPack } from "./layout.ts";
import { type Entry, type Plan, type PlanDeps, planCommit } from "./plan.ts";
import { statementOf } from "./statement.ts";

/** Resolves once the group's packs are in the bucket, and throws if it is by then too late to commit them. */
export type PacksStored = () => Promise<void>;

/**
 * Plans while the packs are on their way, then commits in one statement, holding no lock meanwhile. It leaves out the
 * entries of tenants that are locked or have changed: those must be sent again, to `commitInTurn`.
 */
export async function commitAtOnce(deps: PlanDeps, all: Entry[], packsStored: PacksStored): Promise<Plan> {
  for (let entries = all; ; ) {
    const { plan, leftOut } = await againAfterRace(async () => {
      const plan = await planCommit(deps.prepared, deps, entries);
      // A late link commits with its upload, which takes a transaction.
      if (plan.links.length > 0) return { plan, leftOut: plan.links.map((link) => link.tenant) };
      const statement = statementOf(plan);
      await packsStored();
      return { plan, leftOut: (await statement.execute(deps.prepared)).rows[0]?.changed ?? [] };
    });
    if (leftOut.length === 0) return plan;
    entries = entries.filter((entry) => !leftOut.includes(entry.draft.tenant));
  }
}

/** Commits one tenant's entries, series too, in a transaction that waits for the tenant's lock. */
export async function commitInTurn(deps: PlanDeps, entries: Entry[], packsStored: PacksStored): Promise<Plan> {
  await packsStored();
  return againAfterRace(() =>
    deps.db.transaction().execute(async (trx) => {
      await shareTenant(trx, entries[0]?.draft.tenant ?? "");
      const plan = await planCommit(trx, deps, entries);
      for (const { entry, row } of plan.stored)
        if (!isPack(row.object_id)) await claimSeries(trx, entry, row.expires_at);
      await noteLateLinks(trx, plan.links);
      await packsStored();
      // With the lock in hand, the tenant cannot have changed.
      await statementOf({ ...plan, epochs: new Map() }).execute(trx);
      return plan;
    }),
  );
}

/** Another group took an idempotency key first, or the two waited on each other for one. */
const RACE_CODES = ["23505", "40P01"];
const MOST_TRIES = 5;

async function againAfterRace<T>(attempt: () => Promise<T>): Promise<T> {
  for (let tries = 1; ; tries++) {
    try {
      return await attempt();
    } catch (cause) {
      if (!RACE_CODES.includes(codeOf(cause))) throw cause;
      if (tries < MOST_TRIES) continue;
      throw new StrongroomError("unavailable", "The same uploads are arriving elsewhere. Try again.", {}, { cause });
    }
  }
}

async function claimSeries(trx: Db, { object }: Entry, expires_at: Date): Promise<void> {
  const claimed = await trx
    .updateTable("objects")
    .set({ state: "stored", size: object.size, expires_at })
    .where("id", "=", object.id)
    .where("state", "=", "writing")
    .executeTakeFirst();
  if (!claimed.numUpdatedRows) throw new StrongroomError("unavailable", "The upload took too long. Try again.");
}
