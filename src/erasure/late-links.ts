import { type RawBuilder, sql } from "kysely";
import { systemActor } from "../audit/record.ts";
import type { Db } from "../db/database.ts";
import type { ErasureDeps } from "./deps.ts";
import { findArtifacts } from "./find.ts";
import { beginErasure } from "./request.ts";
import { exclusively } from "./transaction.ts";

const LINKS_AT_ONCE = 1000;

/** A subject's new links, with its latest erasure. */
interface Links {
  tenant: string;
  subject: string;
  trace_ids: string[];
  erasure_id: string;
  erased_at: Date;
}

/**
 * Erases what an erasure would have covered, had these links been known. That is a new erasure, which follows the
 * first, so that the first one's receipt stays true. Tells whether more links may be waiting.
 */
export async function followLateLinks(deps: ErasureDeps): Promise<boolean> {
  const { db } = deps;
  const { rows } = await sql<Links>`
    select link.tenant, link.subject, array_agg(trace_id) as trace_ids, erasure_id, created_at as erased_at
    from (select * from late_links limit ${LINKS_AT_ONCE}) link
    join fences on value = link.subject and fences.tenant = link.tenant and scope = 'subject'
    group by link.tenant, link.subject, erasure_id, created_at`.execute(db);

  for (const links of rows) {
    // Mostly the subject has just returned in a new trace. That takes no lock: older artifacts cannot still arrive.
    const older = await db.selectFrom("artifacts").select("id").where(missedBy(links)).limit(1).executeTakeFirst();
    if (!older) await claim(db, links);
    else await exclusively(db, links.tenant, (trx) => follow(trx, deps, links));
  }
  return rows.length > 0;
}

async function follow(trx: Db, deps: ErasureDeps, links: Links): Promise<void> {
  const seeds = await findArtifacts(trx, missedBy({ ...links, trace_ids: await claim(trx, links) }));
  if (seeds.length === 0) return;
  const request = { subject_hash: links.subject, follows: links.erasure_id, reason_code: "late_link" };
  await beginErasure(trx, deps, systemActor(links.tenant), { action: "erasure.request", ...request }, seeds);
}

function missedBy({ tenant, trace_ids, erased_at }: Links): RawBuilder<boolean> {
  return sql`trace_id = any (${trace_ids}) and tenant = ${tenant}
    and subjects is null and created_at <= ${erased_at} and state <> 'erased'`;
}

/** Removes the links, and returns the traces of those that no other replica had taken. */
async function claim(db: Db, { tenant, subject, trace_ids }: Links): Promise<string[]> {
  const claimed = await db
    .deleteFrom("late_links")
    .where((eb) => eb.and({ tenant, subject }))
    .where("trace_id", "in", trace_ids)
    .returning("trace_id")
    .execute();
  return claimed.map(({ trace_id }) => trace_id);
}
