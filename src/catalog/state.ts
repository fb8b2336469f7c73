import { type SelectQueryBuilder, sql } from "kysely";
import type { ArtifactState } from "../contract/artifacts.ts";
import { type Db, NOW, type Tables } from "../db/database.ts";
import type { ArtifactRow } from "./tables.ts";

/** Whether a hold in force covers the row of `artifacts`. A subject covers the subjectless artifacts of its traces. */
const isHeld = sql<boolean>`exists (
  select from holds hold
  where hold.tenant = artifacts.tenant and hold.released_at is null and case hold.scope
    when 'artifact' then hold.value = artifacts.id
    when 'run' then hold.value = artifacts.run_id
    when 'trace' then hold.value = artifacts.trace_id
    else hold.value = any (artifacts.subjects) or (artifacts.subjects is null and exists (
      select from artifacts link
      where link.trace_id = artifacts.trace_id and link.tenant = hold.tenant
        and link.subjects is not null and hold.value = any (link.subjects)))
  end)`;

/** An artifact is expired from the instant that its time is up, whether or not its key is destroyed yet. */
export const currentState = sql<ArtifactState>`case
  when artifacts.state = 'stored' and artifacts.expires_at <= ${NOW} then
    case when ${isHeld} then 'stored' else 'expired' end
  else artifacts.state end`;

/** Whole rows, with `state` as it stands now: the later of two columns of one name wins. */
export function selectArtifacts(db: Db): SelectQueryBuilder<Tables, "artifacts", ArtifactRow> {
  return db.selectFrom("artifacts").selectAll("artifacts").select(currentState.as("state"));
}
