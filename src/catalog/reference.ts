import type { Artifact, Reference } from "../contract/artifacts.ts";
import type { ArtifactRow } from "./tables.ts";

export function toReference(
  row: Pick<ArtifactRow, "id" | "kind" | "hash" | "size" | "sensitivity" | "expires_at">,
): Reference {
  return {
    artifact_id: row.id,
    uri: `artifact://${row.kind}/${row.id}`,
    hash: `hmac-sha256:${row.hash.toString("hex")}`,
    size: row.size,
    sensitivity: row.sensitivity,
    expires_at: row.expires_at.toISOString(),
  };
}

/** Subjects and the stored length, which tells how well the content compressed, are never shown. */
export function toArtifact(row: ArtifactRow): Artifact {
  // Not a spread: adding fields after one costs V8 many microseconds an object.
  return Object.assign(toReference(row), {
    run_id: row.run_id,
    kind: row.kind,
    trace_id: row.trace_id ?? undefined,
    span_id: row.span_id ?? undefined,
    derived_from: row.derived_from ?? undefined,
    ttl_seconds: row.ttl_seconds ?? undefined,
    content_type: row.content_type ?? undefined,
    uploader_id: row.uploader_id,
    created_at: row.created_at.toISOString(),
    state: row.state,
  });
}
