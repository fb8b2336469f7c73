import { type RawBuilder, sql } from "kysely";
import { holdsOver } from "../catalog/state.ts";
import type { ArtifactRow } from "../catalog/tables.ts";
import type { ErasureScope } from "../contract/erasures.ts";
import { type Db, NOW } from "../db/database.ts";

export interface Found extends Pick<ArtifactRow, "id" | "tenant" | "run_id" | "trace_id" | "kind" | "object_id"> {
  /** False for a tombstone. */
  keyed: boolean;
  /** Its time is up, so only a hold keeps it readable. */
  due: boolean;
}

/** What an erasure reaches. Tombstones count: their bytes, descendants and copies elsewhere may remain. */
export interface Reach {
  /** The seeds, then their descendants. */
  family: Found[];
  held: Set<string>;
  /** The artifacts that each hold keeps. A hold on the erasure's own scope is listed even if it keeps none. */
  holds: Map<string, string[]>;
}

export async function findArtifacts(db: Db, where: RawBuilder<boolean>): Promise<Found[]> {
  const { rows } = await sql<Found>`
    select id, tenant, run_id, trace_id, kind, object_id, state = 'stored' as keyed, expires_at <= ${NOW} as due
    from artifacts where ${where}`.execute(db);
  return rows;
}

export async function findReach(db: Db, tenant: string, scope: ErasureScope, seeds: Found[]): Promise<Reach> {
  const family = [...seeds, ...(await findDescendants(db, seeds))];
  const own = await db
    .selectFrom("holds")
    .select("id")
    .where((eb) => eb.and({ tenant, scope: scope.type, value: scope.id }))
    .where("released_at", "is", null)
    .execute();
  const holds = await findHolds(db, family);
  for (const { id } of own) holds.set(id, holds.get(id) ?? []);
  return { family, holds, held: new Set([...holds.values()].flat()) };
}

export function isReadable({ held }: Reach, { id, keyed, due }: Found): boolean {
  return keyed && (!due || held.has(id));
}

/** One index probe for each artifact, however wide or deep the lineage. Parents and children share a tenant. */
async function findDescendants(db: Db, seeds: Found[]): Promise<Found[]> {
  if (seeds.length === 0) return [];
  return findArtifacts(
    db,
    sql`id = any (array(
      with recursive seeds (id) as (select unnest(${seeds.map(({ id }) => id)}::text[]) collate "C"),
      family (id) as (
        select id from seeds
        union
        select child.id from family, lateral (select id from artifacts where derived_from @> array[family.id] offset 0) child
      )
      select id from family except select id from seeds))`,
  );
}

/** Which of these artifacts each hold keeps. Each trace's links are read once, not once for each artifact. */
export async function findHolds(db: Db, found: Found[]): Promise<Map<string, string[]>> {
  const keyed = found.filter((artifact) => artifact.keyed);
  if (keyed.length === 0) return new Map();
  const anyHold = await db
    .selectFrom("holds")
    .select("id")
    .where("tenant", "in", [...new Set(keyed.map(({ tenant }) => tenant))])
    .where("released_at", "is", null)
    .limit(1)
    .executeTakeFirst();
  if (!anyHold) return new Map();

  const { rows } = await sql<{ hold_id: string; ids: string[] }>`
    select kept.id as hold_id, array_agg(artifacts.id) as ids
    from (
      select array_agg(id) as ids, array(
        select distinct unnest(link.subjects) from artifacts link
        where link.trace_id = member.trace_id and link.tenant = member.tenant) as linked
      from artifacts member where id = any (${keyed.map(({ id }) => id)})
      group by tenant, trace_id
      offset 0
    ) trace,
    lateral (select * from artifacts where id = any (trace.ids) offset 0) artifacts,
    lateral (${holdsOver(sql`hold.value = any (trace.linked)`)}) kept
    group by kept.id`.execute(db);
  return new Map(rows.map(({ hold_id, ids }) => [hold_id, ids]));
}
