import { type RawBuilder, sql } from "kysely";
import type { ErasureScope } from "../contract/erasures.ts";
import type { Db } from "../db/database.ts";
import type { TenantKeys } from "../keyring/keyring.ts";
import { isMember, memberIds } from "./members.ts";
import type { ErasureRow } from "./tables.ts";
import type { Erased } from "./target.ts";

export interface ErasedItem extends ErasureScope {
  /** A hold names it, though the vault has nothing of it left to keep. */
  on_hold: boolean;
}

/**
 * What an erasure asks its targets to delete. It is worked out at each attempt, since a run or trace may by then have
 * gained someone else's data, or a hold.
 */
export async function listErased(db: Db, erasure: ErasureRow): Promise<ErasedItem[]> {
  const { id, tenant, scope, value } = erasure;
  const wholly = (type: "run" | "trace"): RawBuilder<ErasureScope> => sql`
    select ${type}::text, name from (
      select ${sql.ref(`${type}_id`)} as name from members union select ${value} where ${scope === type}
    ) named
    where name is not null and not exists (
      select from artifacts where ${sql.ref(`${type}_id`)} = name and tenant = ${tenant} and state <> 'erased' offset 0)`;
  const { rows } = await sql<ErasedItem>`
    with members as (select run_id, trace_id from artifacts where ${isMember(id, "erased")})
    select type, id, (type, id) in (
      select scope, value from holds where tenant = ${tenant} and released_at is null) as on_hold
    from (
      select 'artifact' as type, id from (${memberIds(id, "erased")}) erased
      union all ${wholly("run")}
      union all ${wholly("trace")}
      union all select 'subject', ${value} where ${erasure.sealed_subject !== null && erasure.state !== "held"}
    ) items`.execute(db);
  return rows;
}

export function toErased(keys: TenantKeys, erasure: ErasureRow, items: ErasureScope[]): Erased {
  const ids = (wanted: ErasureScope["type"]): string[] => items.flatMap(({ type, id }) => (type === wanted ? id : []));
  const sealed = ids("subject").length > 0 ? erasure.sealed_subject : null;
  return {
    erasure_id: erasure.id,
    artifact_ids: ids("artifact"),
    run_ids: ids("run"),
    trace_ids: ids("trace"),
    subject: sealed ? keys.openText(`${erasure.id} subject`, sealed) : undefined,
  };
}
