import { type RawBuilder, sql } from "kysely";
import { systemActor } from "../audit/record.ts";
import { type Db, NOW } from "../db/database.ts";
import { shareTenant } from "../db/locks.ts";
import { type ApplyDeps, enact } from "./apply.ts";
import type { ErasureDeps } from "./deps.ts";
import { findArtifacts } from "./find.ts";
import { findHolds } from "./held.ts";
import { destructions } from "./plan.ts";
import { atLength } from "./transaction.ts";

const OBJECTS_AT_ONCE = 25;

/** Destroys the keys in the objects whose time is up. Tells whether more are waiting. */
export async function expireObjects(deps: ErasureDeps): Promise<boolean> {
  const due = await deps.db
    .selectFrom("objects")
    .select("id")
    .where("expires_at", "<=", NOW)
    .orderBy("expires_at")
    .limit(OBJECTS_AT_ONCE)
    .execute();
  if (due.length === 0) return false;
  const ids = due.map(({ id }) => id);
  const inThem = sql<boolean>`object_id = any (${ids})`;
  const more = await deps.locks.tryWith("erasure.expiry", () =>
    atLength(deps.db, async (trx) => {
      // Shared, so that uploads go on while holds stand still.
      const owners = await trx.selectFrom("artifacts").select("tenant").distinct().where(inThem).execute();
      for (const { tenant } of owners) await shareTenant(trx, tenant);
      await expireWhere(trx, deps, inThem);
      await trx.updateTable("objects").set({ expires_at: null }).where("id", "in", ids).execute();
      return true;
    }),
  );
  return more ?? false;
}

/** Expires those of these artifacts whose time is up, and that no hold keeps. Their tenants must be locked. */
export async function expireWhere(trx: Db, deps: ApplyDeps, where: RawBuilder<boolean>): Promise<void> {
  const due = await findArtifacts(trx, sql`${where} and state = 'stored' and expires_at <= ${NOW}`);
  const held = new Set([...(await findHolds(trx, due)).values()].flat());
  for (const tenant of new Set(due.map((artifact) => artifact.tenant))) {
    const free = due.filter((artifact) => artifact.tenant === tenant && !held.has(artifact.id));
    await enact(trx, deps, systemActor(tenant), destructions({ action: "artifact.expire" }, free));
  }
}
