import { type RawBuilder, sql } from "kysely";
import { entriesOfGrant } from "../audit/search.ts";
import { currentState } from "../catalog/state.ts";
import type { Page, PageQuery } from "../contract/fields.ts";
import type { GrantRead, Scope, Tally } from "../contract/grants.ts";
import { idPattern } from "../contract/ids.ts";
import type { Db } from "../db/database.ts";
import { checkCursor, toPage } from "../db/page.ts";
import { coveredBy } from "./scope.ts";
import type { GrantRow } from "./tables.ts";

/** Bounds the work of one answer, so that a huge run cannot keep a grant from being shown or decided. */
const MOST_COUNTED = 50_000;

export async function tallyScope(db: Db, tenant: string, scope: Scope): Promise<Tally> {
  const covered = db
    .selectFrom("artifacts")
    .select(["kind", "sensitivity", "size", sql`1`.as("rows")])
    .where("tenant", "=", tenant)
    .where(coveredBy(scope))
    .where(currentState, "=", "stored")
    .limit(MOST_COUNTED);
  return tally(db, sql`${covered}`);
}

export async function tallyReads(db: Db, grant: GrantRow): Promise<Tally> {
  if (grant.ends_at === null) return { artifacts: 0, bytes: 0, groups: [], truncated: false };
  return tally(
    db,
    sql`(
      select kind, sensitivity, size, rows
      from (select id, count(*) as rows from (${readsUnder(grant)} limit ${MOST_COUNTED}) reads group by id) read
      join artifacts using (id))`,
  );
}

export async function pageOfReads(db: Db, grant: GrantRow, { cursor, limit }: PageQuery): Promise<Page<GrantRead>> {
  const { rows } = await sql<GrantRead>`
    select id as artifact_id, run_id, kind, sensitivity, size, reads, first_read_at, last_read_at
    from (
      select id, count(*) as reads, min(time) as first_read_at, max(time) as last_read_at
      from (${readsUnder(grant)}) reads
      where id > ${cursor === undefined ? "" : checkCursor(cursor, idPattern("art"))}
      group by id order by id limit ${limit + 1}) read
    join artifacts using (id)
    order by id`.execute(db);
  return toPage(
    rows,
    limit,
    (read) => read.artifact_id,
    (read) => read,
  );
}

/** Taken from the audit log, events still in its queue included: reading keeps no second record. */
function readsUnder({ tenant, id }: GrantRow): RawBuilder<{ id: string; time: string }> {
  return sql`
    select jsonb_array_elements_text(event -> 'artifact_ids') collate "C" as id, event ->> 'time' as time
    from (select entry::jsonb as event from (${entriesOfGrant(tenant, id)}) entries offset 0) events
    where event ->> 'action' = 'artifact.read' and event ->> 'outcome' = 'allowed' and event ->> 'grant_id' = ${id}
      and event ->> 'head' is distinct from 'true'`;
}

/** `artifacts` has one row an artifact, and says how many of the counted rows that stands for. */
async function tally(db: Db, artifacts: RawBuilder<unknown>): Promise<Tally> {
  const { rows: found } = await sql<Tally["groups"][number] & { rows: number }>`
    select kind, sensitivity, count(*) as artifacts, sum(size)::bigint as bytes, sum(rows)::bigint as rows
    from ${artifacts} counted
    group by kind, sensitivity
    order by kind, sensitivity`.execute(db);
  const total = (field: "artifacts" | "bytes" | "rows"): number => found.reduce((sum, group) => sum + group[field], 0);
  return {
    artifacts: total("artifacts"),
    bytes: total("bytes"),
    groups: found.map(({ rows: _, ...group }) => group),
    truncated: total("rows") >= MOST_COUNTED,
  };
}
