import { sql } from "kysely";
import type { Activity, ActivityQuery } from "../contract/audit.ts";
import { invalidField } from "../contract/errors.ts";
import type { AuditEvent } from "../contract/events.ts";
import { type Db, readClock } from "../db/database.ts";

const STEP_SECONDS = { minute: 60, hour: 3600, day: 86_400 };
const DEFAULT_POINTS = { minute: 60, hour: 24, day: 30 };
const MAX_POINTS = 1500;

/** Adds newly sealed events to the counts by minute, which let a chart of any period skip the log. */
export async function countActivity(trx: Db, logs: { tenant: string; events: AuditEvent[] }[]): Promise<void> {
  const counts = new Map<string, { tenant: string; minute: string; reads: number; denials: number }>();
  for (const { tenant, events } of logs) {
    for (const event of events) {
      if (event.outcome === "allowed" && event.action !== "artifact.read") continue;
      const minute = `${event.time.slice(0, "2027-01-02T15:04".length)}Z`;
      const count = counts.get(minute + tenant) ?? { tenant, minute, reads: 0, denials: 0 };
      if (event.outcome === "allowed") count.reads += event.artifact_ids?.length ?? 1;
      else count.denials += event.action === "audit.suppressed" ? (event.count ?? 1) : 1;
      counts.set(minute + tenant, count);
    }
  }
  if (counts.size === 0) return;
  await sql`
    insert into audit_activity as known
    select * from json_populate_recordset(null::audit_activity, ${JSON.stringify([...counts.values()])}::text::json)
    on conflict (tenant, minute) do update
    set reads = known.reads + excluded.reads, denials = known.denials + excluded.denials
  `.execute(trx);
}

/** Steps are whole minutes, hours or days of UTC. */
export async function readActivity(db: Db, tenant: string, { since, until, step }: ActivityQuery): Promise<Activity> {
  const stepMs = STEP_SECONDS[step] * 1000;
  const end = Math.ceil((until ? Date.parse(until) : (await readClock(db)).getTime() + 1) / stepMs);
  const start = since ? Math.floor(Date.parse(since) / stepMs) : end - DEFAULT_POINTS[step];
  if (end - start > MAX_POINTS) {
    throw invalidField("since", `the period has over ${MAX_POINTS} steps. Shorten it, or take a longer step.`);
  }
  const { rows } = await sql<{ step: number; reads: number; denials: number }>`
    select
      floor(date_part('epoch', minute) / ${STEP_SECONDS[step]})::bigint as step,
      sum(reads)::bigint as reads,
      sum(denials)::bigint as denials
    from audit_activity
    where tenant = ${tenant} and minute >= to_timestamp(${(start * stepMs) / 1000}) and minute < to_timestamp(${(end * stepMs) / 1000})
    group by 1
  `.execute(db);
  const counted = new Map(rows.map((row) => [row.step, row]));
  const points = Array.from({ length: Math.max(0, end - start) }, (_, place) => {
    const { reads = 0, denials = 0 } = counted.get(start + place) ?? {};
    return { time: new Date((start + place) * stepMs).toISOString(), reads, denials };
  });
  return { step_seconds: STEP_SECONDS[step], points };
}
