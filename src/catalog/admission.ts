import { type RawBuilder, sql } from "kysely";
import { StrongroomError } from "../contract/errors.ts";
import type { Db, Tables } from "../db/database.ts";
import type { ArtifactRow, FenceRow, Scope } from "./tables.ts";

export interface Candidate extends Pick<ArtifactRow, "tenant" | "run_id" | "trace_id" | "subjects" | "derived_from"> {
  /** When a streamed upload began, by the database's clock. */
  started_at?: Date;
}

export type Fence = Omit<FenceRow, "created_at"> & { created_at: string };
export type LateLink = Tables["late_links"];

export interface Admission {
  /** Why each upload may not be stored, if it may not. */
  refusals: (StrongroomError | undefined)[];
  /** Pass these to `noteLateLinks`, whether or not their uploads were refused. */
  links: LateLink[];
}

/**
 * Checks uploads against fences and parents. The answer holds until a tenant's exclusive lock is next taken.
 * Pass `near` if `fencesNear` has been read already.
 */
export async function admit(db: Db, candidates: Candidate[], near?: Fence[]): Promise<Admission> {
  const fences = byValue(
    near ?? (await db.selectNoFrom(fencesNear(candidates).as("near")).executeTakeFirstOrThrow()).near,
  );
  const parents = await loadParents(db, candidates);
  const links = new Map<string, LateLink>();

  const refusals = candidates.map((candidate) => {
    const { tenant, trace_id } = candidate;
    const own = fences.size ? valuesOf(candidate).flatMap((value) => fences.get(`${tenant} ${value}`) ?? []) : [];
    for (const { scope, value: subject } of own) {
      if (scope !== "subject" || trace_id === null || !candidate.subjects?.includes(subject)) continue;
      const followed = own.some(
        (each) => each.scope === "trace" && each.value === trace_id && each.subject === subject,
      );
      if (!followed) links.set(`${subject} ${trace_id}`, { tenant, subject, trace_id });
    }
    const fence = own.find((each) => stops(each, candidate));
    if (fence) return fenced(fence.subject ? "subject" : fence.scope);
    for (const id of candidate.derived_from ?? []) {
      const state = parents.get(`${tenant} ${id}`);
      if (state === "erased") return fenced("artifact");
      if (state) continue;
      return new StrongroomError("not_found", `derived_from: there is no artifact ${id}.`, { field: "derived_from" });
    }
    return undefined;
  });

  return { refusals, links: [...links.values()] };
}

export async function noteLateLinks(db: Db, links: LateLink[]): Promise<void> {
  if (links.length === 0) return;
  await sql`
    insert into late_links select * from json_populate_recordset(null::late_links, ${JSON.stringify(links)})
    on conflict do nothing`.execute(db);
}

function stops(fence: Fence, candidate: Candidate): boolean {
  const named = fence.subject === "" || (candidate.subjects?.includes(fence.subject) ?? false);
  switch (fence.scope) {
    case "run":
      return fence.value === candidate.run_id && named;
    case "trace":
      return fence.value === candidate.trace_id && (named || candidate.subjects === null);
    case "subject":
      // An erased subject may return, but not through an upload that was under way at the time.
      return (
        candidate.started_at !== undefined &&
        candidate.started_at <= new Date(fence.created_at) &&
        (candidate.subjects?.includes(fence.value) ?? false)
      );
  }
}

const FENCED = {
  run: "This run was erased and takes no more uploads. Start a new run.",
  trace: "This trace was erased and takes no more uploads. Start a new trace.",
  artifact: "An artifact in derived_from was erased, so nothing may be derived from it.",
  subject: "A subject of this upload was erased from this run or trace. Start a new run.",
};

function fenced(scope: Scope): StrongroomError {
  return new StrongroomError("fenced", FENCED[scope], { reason_code: `${scope}_erased` });
}

function valuesOf({ run_id, trace_id, subjects }: Candidate): string[] {
  return [run_id, trace_id ?? run_id, ...(subjects ?? [])];
}

/** The fences that may bear on these uploads, as one value, so that the caller's statement can carry it. */
export function fencesNear(candidates: Candidate[]): RawBuilder<Fence[]> {
  const values = new Set<string>();
  // A run that many people share has a fence for each one erased from it.
  const subjects = new Set([""]);
  for (const candidate of candidates) {
    for (const value of valuesOf(candidate)) values.add(value);
    for (const subject of candidate.subjects ?? []) subjects.add(subject);
  }
  return sql`(
    select coalesce(json_agg(fences), '[]') from fences
    where value = any (${[...values]}) and (scope <> 'run' or subject = any (${[...subjects]})))`;
}

function byValue(rows: Fence[]): Map<string, Fence[]> {
  const fences = new Map<string, Fence[]>();
  for (const row of rows) {
    const key = `${row.tenant} ${row.value}`;
    if (!fences.get(key)?.push(row)) fences.set(key, [row]);
  }
  return fences;
}

async function loadParents(db: Db, candidates: Candidate[]): Promise<Map<string, ArtifactRow["state"]>> {
  const ids = [...new Set(candidates.flatMap((candidate) => candidate.derived_from ?? []))];
  if (ids.length === 0) return new Map();
  const rows = await db
    .selectFrom("artifacts")
    .select(["tenant", "id", "state"])
    .where(sql<boolean>`id = any (${ids})`)
    .execute();
  return new Map(rows.map((row) => [`${row.tenant} ${row.id}`, row.state]));
}
