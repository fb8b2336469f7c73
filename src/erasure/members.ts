import { type RawBuilder, sql } from "kysely";

/** Whether the row of `artifacts` is one that an open erasure has erased, or one that it has set aside. */
export function isMember(erasureId: string, which: "erased" | "held"): RawBuilder<boolean> {
  return sql`artifacts.id = any (array(${memberIds(erasureId, which)}))`;
}

export function memberIds(erasureId: string, which: "erased" | "held"): RawBuilder<{ id: string }> {
  return sql`select distinct unnest(artifact_ids) as id from erasure_members
    where erasure_id = ${erasureId} and (hold_id is not null) = ${which === "held"}`;
}
