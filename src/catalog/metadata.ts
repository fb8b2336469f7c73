import { record } from "../audit/record.ts";
import type { Artifact, ArtifactEvent, ArtifactQuery } from "../contract/artifacts.ts";
import { StrongroomError } from "../contract/errors.ts";
import type { Page } from "../contract/fields.ts";
import { idPattern } from "../contract/ids.ts";
import { checkCursor, toPage } from "../db/page.ts";
import { type AuthorizeDeps, authorize } from "../identity/authorize.ts";
import type { Caller } from "../identity/caller.ts";
import { toArtifact } from "./reference.ts";
import { selectArtifacts } from "./state.ts";

export async function describeArtifact(deps: AuthorizeDeps, caller: Caller, id: string): Promise<Artifact> {
  const row = await selectArtifacts(deps.db)
    .where("id", "=", id)
    .where("tenant", "=", caller.tenant)
    .executeTakeFirst();
  const draft: ArtifactEvent = { action: "artifact.describe", artifact_ids: row && [id], run_ids: row && [row.run_id] };
  const event = await authorize(deps, caller, "metadata.read", draft, { run_id: row?.run_id });
  if (!row) throw new StrongroomError("not_found", "There is no such artifact.");
  await record(deps.db, caller, event);
  return toArtifact(row);
}

/** In the order of commit. */
export async function listArtifacts(
  deps: AuthorizeDeps,
  caller: Caller,
  query: ArtifactQuery,
): Promise<Page<Artifact>> {
  const { run_id, trace_id, kind, cursor, limit } = query;
  const draft: ArtifactEvent = {
    action: "artifact.list",
    run_ids: run_id === undefined ? undefined : [run_id],
    trace_ids: trace_id === undefined ? undefined : [trace_id],
  };
  const event = await authorize(deps, caller, "metadata.read", draft, { run_id });

  let select = selectArtifacts(deps.db).where("tenant", "=", caller.tenant);
  if (run_id !== undefined) select = select.where("run_id", "=", run_id);
  if (trace_id !== undefined) select = select.where("trace_id", "=", trace_id);
  if (kind !== undefined) select = select.where("kind", "=", kind);
  // The cursor is an id, since `seq` would tell how much other tenants store.
  if (cursor !== undefined) {
    const after = deps.db
      .selectFrom("artifacts")
      .select("seq")
      .where("id", "=", checkCursor(cursor, idPattern("art")))
      .where("tenant", "=", caller.tenant);
    select = select.where("seq", ">", after);
  }
  const rows = await select
    .orderBy("seq")
    .limit(limit + 1)
    .execute();
  await record(deps.db, caller, { ...event, count: Math.min(rows.length, limit) });
  return toPage(rows, limit, (row) => row.id, toArtifact);
}
