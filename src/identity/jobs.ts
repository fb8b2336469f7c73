import { sql } from "kysely";
import { type Db, NOW } from "../db/database.ts";
import type { Job } from "../db/jobs.ts";

const BATCH = 5000;

export function identityJobs({ db }: { db: Db }): Job[] {
  return [{ name: "forget-tokens", everyMs: 600_000, run: (): Promise<boolean> => forgetTokens(db) }];
}

/** Housekeeping only: a token ends by the clock. Its row stays a day longer, so that late use is traced to its holder. */
async function forgetTokens(db: Db): Promise<boolean> {
  const old = db
    .selectFrom("credentials")
    .select("id")
    .where("kind", "<>", sql.lit("key"))
    .where("expires_at", "<", sql<Date>`${NOW} - interval '1 day'`)
    .limit(BATCH);
  const { numDeletedRows } = await db.deleteFrom("credentials").where("id", "in", old).executeTakeFirstOrThrow();
  return numDeletedRows >= BATCH;
}
