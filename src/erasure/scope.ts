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
