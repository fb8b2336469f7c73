import { sql } from "kysely";
import { type Actor, systemActor } from "../audit/record.ts";
import { within } from "../catalog/coverage.ts";
import type { Db } from "../db/database.ts";
import { type ApplyDeps, enact } from "./apply.ts";
import { type Found, findArtifacts, findReach, type Reach } from "./find.ts";
import { isMember, memberIds } from "./members.ts";
import { countsOf, erasings, subjectFences } from "./plan.ts";
import type { ErasureRow } from "./tables.ts";

/** Goes on with each erasure that a hold, just released, had delayed. The tenant must be locked. */
export async function resumeErasures(trx: Db, deps: ApplyDeps, actor: Actor, hold_id: string): Promise<void> {
  const { rows: delayed } = await sql<ErasureRow>`
    select * from erasures where state = 'held' and tenant = ${actor.tenant} and holds ? ${hold_id}
    order by id`.execute(trx);

  for (const erasure of delayed) {
    const { id: erasure_id, matched, already_gone } = erasure;
    const seeds = await findArtifacts(trx, isMember(erasure_id, "held"));
    const { rest } = await findRest(trx, erasure, seeds);
    // The seeds were counted at first. What follows them was derived from them during the hold.
    const added = countsOf(rest, rest.family.slice(seeds.length));
    const counts = { ...added, matched: matched + added.matched, already_gone: already_gone + added.already_gone };
    await enact(trx, deps, actor, [
      { action: "erasure.resume", erasure_id, hold_id, counts },
      ...erasings(erasure_id, rest),
    ]);
  }
}

/**
 * Call it once every event is replayed. The bucket's log may end in the middle of an erasure's events, and that
 * erasure would then be receipted with part of its work undone. This finds the rest again.
 */
export async function finishReplayedErasures(trx: Db, deps: ApplyDeps): Promise<void> {
  const { rows: cutShort } = await sql<ErasureRow>`
    select * from erasures
    where state <> 'completed' and matched + already_gone > (
      select count(distinct member) from erasure_members, unnest(artifact_ids) member where erasure_id = erasures.id)
    order by id`.execute(trx);

  for (const erasure of cutShort) {
    const { id: erasure_id, tenant, scope: type, value: id, follows } = erasure;
    const until = sql`(select requested_at from erasures where id = ${follows ?? erasure_id})`;
    const seeds = await findArtifacts(trx, sql`${within(tenant, { type, id })} and created_at <= ${until}`);
    const { rest, erased } = await findRest(trx, erasure, seeds);
    const members = erased + rest.family.length;
    const matched = Math.min(erasure.matched, members);
    const counts = { matched, held: rest.held.size, already_gone: members - matched };
    await enact(trx, deps, systemActor(tenant), [
      { action: "erasure.resume", erasure_id, counts, reason_code: "log_cut_short" },
      ...(type === "subject" ? subjectFences(erasure_id, id, seeds) : []),
      ...erasings(erasure_id, rest),
    ]);
  }
}

/** What the seeds reach, less what this erasure has erased already, and how many that is. */
async function findRest(trx: Db, erasure: ErasureRow, seeds: Found[]): Promise<{ rest: Reach; erased: number }> {
  const reach = await findReach(trx, erasure.tenant, { type: erasure.scope, id: erasure.value }, seeds);
  const erased = new Set((await memberIds(erasure.id, "erased").execute(trx)).rows.map(({ id }) => id));
  return { rest: { ...reach, family: reach.family.filter(({ id }) => !erased.has(id)) }, erased: erased.size };
}
