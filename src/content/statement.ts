import { type RawBuilder, sql } from "kysely";
import { insertEvents } from "../audit/record.ts";
import { isPack } from "./layout.ts";
import type { Plan } from "./plan.ts";
import type { NewRow } from "./repeats.ts";

const COLUMNS =
  sql.raw(`id, tenant, run_id, trace_id, span_id, kind, sensitivity, content_type, uploader_id, size, subjects,
  derived_from, idempotency, ttl_seconds, expires_at, object_id, object_offset, stored_length, codec, key_version, hash, wrapped_key`);
const UNCHANGED = sql.raw("where (select cardinality(changed) from guard) = 0");

/** Inserts all of the plan's packs, rows and events, or, if a tenant has changed, none. */
export function statementOf({ epochs, stored, events }: Plan): RawBuilder<{ changed: string[] }> {
  const packs = new Map<string, object>();
  for (const { entry, row } of stored) {
    const { id, size } = entry.object;
    if (isPack(id) && !packs.has(id)) packs.set(id, { id, size, expires_at: row.expires_at });
  }
  // A plan reads the clock once.
  const created_at = stored[0]?.row.created_at ?? null;
  const rows = stored.map(({ row }) => toJson(row));
  return sql`
    with guard as materialized (select changed_tenants(${[...epochs.keys()]}, ${[...epochs.values()]}) as changed),
    packs as (
      insert into objects (id, kind, state, size, expires_at)
      select id, 'pack', 'stored', size, expires_at
      from json_populate_recordset(null::objects, ${JSON.stringify([...packs.values()])}) ${UNCHANGED}),
    stored as (
      insert into artifacts (${COLUMNS}, created_at)
      select ${COLUMNS}, ${created_at}
      from json_populate_recordset(null::artifacts, ${JSON.stringify(rows)}) ${UNCHANGED}),
    recorded as (${insertEvents(events)} ${UNCHANGED})
    select changed from guard`;
}

/** Field by field and without nulls or a `toJSON`: a spread, or either of those, slows both ends down. */
function toJson(row: NewRow): Record<Exclude<keyof NewRow, "state" | "created_at">, unknown> {
  return {
    id: row.id,
    tenant: row.tenant,
    run_id: row.run_id,
    trace_id: row.trace_id ?? undefined,
    span_id: row.span_id ?? undefined,
    kind: row.kind,
    sensitivity: row.sensitivity,
    content_type: row.content_type ?? undefined,
    uploader_id: row.uploader_id,
    size: row.size,
    subjects: row.subjects ?? undefined,
    derived_from: row.derived_from ?? undefined,
    idempotency: row.idempotency ?? undefined,
    ttl_seconds: row.ttl_seconds ?? undefined,
    expires_at: row.expires_at.toISOString(),
    object_id: row.object_id,
    object_offset: row.object_offset,
    stored_length: row.stored_length,
    codec: row.codec,
    key_version: row.key_version,
    hash: `\\x${row.hash.toString("hex")}`,
    wrapped_key: `\\x${row.wrapped_key?.toString("hex")}`,
  };
}
