import { type RawBuilder, sql } from "kysely";
import type { ErasureScope, Selector } from "../contract/erasures.ts";
import { StrongroomError } from "../contract/errors.ts";
import type { EventFields } from "../contract/event-fields.ts";
import type { TenantKeys } from "../keyring/keyring.ts";

export function scopeOf(keys: TenantKeys, { subject, run_id, trace_id, artifact_id }: Selector): ErasureScope {
  if (subject !== undefined) return { type: "subject", id: keys.hash("subject", subject) };
  if (run_id !== undefined) return { type: "run", id: run_id };
  if (trace_id !== undefined) return { type: "trace", id: trace_id };
  if (artifact_id !== undefined) return { type: "artifact", id: artifact_id };
  throw new StrongroomError("invalid", "Name one of subject, run_id, trace_id and artifact_id.");
}

/** A scope as an event names it, so that the log's filters find it. */
export function fieldsOf({ type, id }: ErasureScope): EventFields {
  return type === "subject" ? { subject_hash: id } : { [`${type}_ids`]: [id] };
}

export function scopeIn(event: EventFields): ErasureScope {
  if (event.subject_hash !== undefined) return { type: "subject", id: event.subject_hash };
  for (const type of ["run", "trace", "artifact"] as const) {
    const id = event[`${type}_ids`]?.[0];
    if (id !== undefined) return { type, id };
  }
  throw new StrongroomError("damaged", "An event of an erasure or a hold names no scope.");
}

/** Whether the row of `artifacts` lies in the scope. A subject covers the subjectless artifacts of its traces. */
export function within(tenant: string, { type, id }: ErasureScope): RawBuilder<boolean> {
  if (type !== "subject") return sql`tenant = ${tenant} and ${sql.ref(type === "artifact" ? "id" : `${type}_id`)} = ${id}`;
  const named = sql`subjects @> ${[id]}`;
  return sql`tenant = ${tenant} and (${named} or subjects is null and trace_id = any (array(
    select distinct trace_id from artifacts where ${named} and trace_id is not null)))`;
}
