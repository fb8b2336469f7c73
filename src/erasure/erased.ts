import { sql } from "kysely";
import type { ErasureScope } from "../contract/erasures.ts";
import type { Db } from "../db/database.ts";
import { isMember, memberIds } from "./members.ts";
import type { ErasureRow } from "./tables.ts";

/**
 * What a target may delete for an erasure. It is worked out at each attempt, since a run or trace may by then have
 * gained someone else's data, or a hold.
 */
export async function listErased(db: Db, erasure: ErasureRow): Promise<ErasureScope[]> {
  const { id, tenant, scope, value } = erasure;
  const wholly = (type: "run" | "trace") => sql`
    select ${type}::text as type, name as id from (
      select ${sql.ref(`${type}_id`)} as name from members union select ${value} where ${scope === type}
    ) named
    where name is not null
      and not exists (
        select from artifacts where ${sql.ref(`${type}_id`)} = name and tenant = ${tenant} and state <> 'erased' offset 0)
      and not exists (
        select from holds where tenant = ${tenant} and scope = ${type} and value = name and released_at is null)`;
  const { rows } = await sql<ErasureScope>`
    with members as (select run_id, trace_id from artifacts where ${isMember(id, "erased")})
    select 'artifact' as type, id from (${memberIds(id, "erased")}) erased
    union all ${wholly("run")}
    union all ${wholly("trace")}`.execute(db);
  const namesSubject = erasure.sealed_subject !== null && erasure.state !== "held";
  return namesSubject ? [...rows, { type: "subject", id: value }] : rows;
}
