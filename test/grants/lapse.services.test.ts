import { sql } from "kysely";
import { expect, test } from "vitest";
import { NOW } from "../../src/db/database.ts";
import { lockGrant } from "../../src/grants/state.ts";
import { useVault } from "../support/vault.ts";
import { ask, outcome, scene, show, step } from "./scene.ts";

const vault = useVault();

test("an approval that arrives before the lapse, but gets its turn after it, loses", async () => {
  const { tenant, oncall, approver } = await scene(vault);
  const { db } = vault.parts;
  const id = await ask(oncall);
  const waiting = sql`
    select from pg_stat_activity
    where datname = current_database() and wait_event_type = 'Lock' and query_start < now() - interval '10 ms'`;

  const { approval } = await db.transaction().execute(async (trx) => {
    await lockGrant(trx, tenant.name, id);
    const approval = step(approver, "approve", id);
    await expect.poll(async () => (await waiting.execute(db)).rows.length, { timeout: 4000 }).toBe(1);
    await trx.updateTable("grants").set({ lapses_at: NOW }).where("id", "=", id).execute();
    return { approval };
  });

  expect(outcome(await approval)).toBe("409 grant_lapsed");
  expect(await show(oncall, id)).toMatchObject({ state: "lapsed", approvals: [] });
});
