import { sql } from "kysely";
import { pino } from "pino";
import { expect, onTestFinished, test } from "vitest";
import { openPostgres } from "../../src/db/postgres.ts";

test("a URL's own options are kept, and do not displace the vault's", async () => {
  const url = new URL(process.env.TEST_DATABASE_URL ?? "");
  url.searchParams.set("options", "-c search_path=vault -c synchronous_commit=off");
  url.searchParams.set("application_name", "mine");
  const { db, prepared, close } = openPostgres(url.href, pino({ enabled: false }));
  onTestFinished(close);
  const settings = sql`
    select current_setting('search_path') as path, current_setting('application_name') as name,
      current_setting('synchronous_commit') as durable, current_setting('plan_cache_mode') as plans`;

  const shared = { path: "vault", name: "mine", durable: "on" };
  expect((await settings.execute(db)).rows).toEqual([{ ...shared, plans: "auto" }]);
  expect((await settings.execute(prepared)).rows).toEqual([{ ...shared, plans: "force_generic_plan" }]);
});
