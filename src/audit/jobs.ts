import { sql } from "kysely";
import { type Db, NOW } from "../db/database.ts";
import type { Job } from "../db/jobs.ts";
import type { DenialDeps } from "./denials.ts";
import { sealLagGauge } from "./metrics.ts";
import { placeBatch } from "./queue.ts";
import { type SealDeps, sealSegment } from "./seal.ts";

export function auditJobs(deps: SealDeps & DenialDeps): Job[] {
  const lag = sealLagGauge(deps.metrics);
  return [
    {
      name: "audit.summarize",
      everyMs: 3000,
      async run(): Promise<boolean> {
        await deps.denials.summarize(deps.db);
        return false;
      },
    },
    {
      name: "audit.seal",
      everyMs: 1000,
      async run(): Promise<boolean> {
        const seconds = await oldestUnsealedAge(deps.db);
        lag.set(Math.max(seconds ?? 0, 0));
        if (seconds === null) return false;
        const queued = await placeBatch(deps.db);
        return (await sealSegment(deps)) || queued;
      },
    },
  ];
}

/** In seconds, or null if every event is sealed. */
export async function oldestUnsealedAge(db: Db): Promise<number | null> {
  const { rows } = await sql<{ age: number | null }>`
    select date_part('epoch', ${NOW} - min(split_part(entry, '"', 4)::timestamptz)) as age
    from (
      (select entry from audit_queue order by position limit 1)
      union all
      select (select entry from audit_entries where tenant = log.tenant and index = log.sealed)
      from audit_logs log join tenants on name = log.tenant where size > sealed
    ) oldest
  `.execute(db);
  return rows[0]?.age ?? null;
}
