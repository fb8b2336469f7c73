import { sql } from "kysely";
import type { Actor } from "../audit/record.ts";
import type { Db } from "../db/database.ts";
import { type ApplyDeps, enact } from "./apply.ts";
import { findArtifacts, findReach } from "./find.ts";
import { isMember, memberIds } from "./members.ts";
import { countsOf, erasings } from "./plan.ts";

/** Goes on with each erasure that a hold, just released, had delayed. The tenant must be locked. */
export async function resumeErasures(trx: Db, deps: ApplyDeps, actor: Actor, hold_id: string): Promise<void> {
  const delayed = await trx
    .selectFrom("erasures")
    .select(["id", "scope", "value", "matched", "already_gone"])
    .where("tenant", "=", actor.tenant)
    .where("state", "=", "held")
    .where(sql<boolean>`holds ? ${hold_id}`)
    .orderBy("id")
    .execute();

  for (const { id: erasure_id, scope, value, matched, already_gone } of delayed) {
    const seeds = await findArtifacts(trx, isMember(erasure_id, "held"));
    const reach = await findReach(trx, actor.tenant, { type: scope, id: value }, seeds);
    const erased = new Set((await memberIds(erasure_id, "erased").execute(trx)).rows.map(({ id }) => id));
    const family = reach.family.filter(({ id }) => !erased.has(id));
    // The seeds were counted at first. What follows them here was derived from them during the hold.
    const added = countsOf(reach, family.slice(seeds.length));
    const counts = { ...added, matched: matched + added.matched, already_gone: already_gone + added.already_gone };
    await enact(trx, deps, actor, [
      { action: "erasure.resume", erasure_id, hold_id, counts },
      ...erasings(erasure_id, { ...reach, family }),
    ]);
  }
}
