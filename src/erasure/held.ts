import { sql } from "kysely";
import type { ArtifactRow, HoldRow } from "../catalog/tables.ts";
import type { Db } from "../db/database.ts";

type Labelled = Pick<ArtifactRow, "id" | "tenant" | "run_id" | "trace_id" | "subjects">;

/**
 * Which of these artifacts each hold in force keeps. It is the rule of `currentState` for many rows at once: SQL would
 * compare each row with each hold, under the tenant's lock. The model test holds the two equal.
 */
export async function findHolds(db: Db, artifacts: Labelled[]): Promise<Map<string, string[]>> {
  const kept = new Map<string, string[]>();
  if (artifacts.length === 0) return kept;
  const { rows: holds } = await sql<Pick<HoldRow, "id" | "tenant" | "scope" | "value">>`
    select id, tenant, scope, value from holds
    where tenant = any (${[...new Set(artifacts.map(({ tenant }) => tenant))]}) and released_at is null`.execute(db);
  if (holds.length === 0) return kept;

  const holdsOn = new Map<string, string[]>();
  for (const { id, tenant, scope, value } of holds) append(holdsOn, `${tenant} ${scope} ${value}`, id);
  const linked = await findLinks(db, holds.some(({ scope }) => scope === "subject") ? artifacts : []);

  for (const { id, tenant, run_id, trace_id, subjects } of artifacts) {
    const trace = trace_id === null ? [] : [`trace ${trace_id}`];
    const people = subjects ?? (trace_id === null ? [] : (linked.get(`${tenant} ${trace_id}`) ?? []));
    for (const scope of [`artifact ${id}`, `run ${run_id}`, ...trace, ...people.map((hash) => `subject ${hash}`)]) {
      for (const hold of holdsOn.get(`${tenant} ${scope}`) ?? []) append(kept, hold, id);
    }
  }
  return kept;
}

/** The subjects of each trace in which one of the artifacts has none of its own. */
async function findLinks(db: Db, artifacts: Labelled[]): Promise<Map<string, string[]>> {
  const traces = new Set(artifacts.flatMap(({ subjects, trace_id }) => (subjects ? [] : (trace_id ?? []))));
  if (traces.size === 0) return new Map();
  const { rows } = await sql<{ tenant: string; trace_id: string; linked: string[] }>`
    select tenant, trace_id, array_agg(distinct subject) as linked from artifacts, unnest(subjects) subject
    where trace_id = any (array(select unnest(${[...traces]}::text[])))
    group by tenant, trace_id`.execute(db);
  return new Map(rows.map(({ tenant, trace_id, linked }) => [`${tenant} ${trace_id}`, linked]));
}

function append(lists: Map<string, string[]>, key: string, item: string): void {
  if (!lists.get(key)?.push(item)) lists.set(key, [item]);
}
