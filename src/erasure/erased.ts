import { type RawBuilder, sql } from "kysely";
import type { ErasureScope } from "../contract/erasures.ts";
import type { Db } from "../db/database.ts";
import type { TenantKeys } from "../keyring/keyring.ts";
import { findArtifacts } from "./find.ts";
import { findHolds } from "./held.ts";
import { isMember, memberIds } from "./members.ts";
import type { ErasureRow } from "./tables.ts";
import type { Erased } from "./target.ts";

export interface ErasedItem extends ErasureScope {
  /** A hold covers it, though the vault has nothing of it left to keep. */
  on_hold: boolean;
  /** A restore lost the subject's id, or the row that had the artifact's trace. */
  lost: boolean;
}

export function keyOf({ type, id }: ErasureScope): string {
  return `${type} ${id}`;
}

/**
 * What an erasure asks its targets to delete. It is worked out at each attempt, since a run or trace may by then have
 * gained someone else's data, or a hold.
 */
export async function listErased(db: Db, erasure: ErasureRow): Promise<ErasedItem[]> {
  const { id, tenant, scope, value } = erasure;
  const members = await findArtifacts(db, isMember(id, "erased"));
  const known = new Set(members.map((member) => member.id));
  const held = new Set([...(await findHolds(db, members)).values()].flat());
  const covered = new Set(
    members
      .filter((member) => held.has(member.id))
      .flatMap(({ id, run_id, trace_id }) => [`artifact ${id}`, `run ${run_id}`, `trace ${trace_id}`]),
  );

  const wholly = (type: "run" | "trace"): RawBuilder<ErasureScope> => sql`
    select ${type}::text, name from (
      select ${sql.ref(`${type}_id`)} as name from members group by name having not bool_or(shared)
      union select ${value} where ${scope === type}
    ) named
    where name is not null and not exists (
      select from artifacts where ${sql.ref(`${type}_id`)} = name and tenant = ${tenant} and state <> 'erased' offset 0)`;
  // An upload that a restore lost may be anyone's, and in any trace of its run. The targets still have it.
  const { rows } = await sql<ErasureScope & { named: boolean }>`
    with erased as (${memberIds(id, "erased")}),
    places as (select distinct run_id, trace_id from artifacts where ${isMember(id, "erased")}),
    lost as (
      select run_id from lost_uploads
      where run_id = any (array(select run_id from places)) and tenant = ${tenant}
        and run_id <> ${scope === "run" ? value : ""} and artifact_id not in (select id from erased)),
    members as (select *, run_id in (select run_id from lost) as shared from places)
    select type, id, (type, id) in (
      select scope, value from holds where tenant = ${tenant} and released_at is null) as named
    from (
      select 'artifact' as type, id from erased
      union all ${wholly("run")}
      union all ${wholly("trace")}
      union all select 'subject', ${value} where ${scope === "subject" && !erasure.follows && erasure.state !== "held"}
    ) items`.execute(db);
  return rows.map(({ named, ...item }) =>
    item.type === "subject"
      ? { ...item, on_hold: named || held.size > 0, lost: erasure.sealed_subject === null }
      : { ...item, on_hold: named || covered.has(keyOf(item)), lost: item.type === "artifact" && !known.has(item.id) },
  );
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
