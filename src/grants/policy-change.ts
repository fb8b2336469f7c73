import { recordAll, systemActor } from "../audit/record.ts";
import type { GrantDeps } from "./deps.ts";

/** Run at start. A new version goes into every tenant's log once, however many replicas start with it. */
export async function recordPolicyChange({ db, policy }: Pick<GrantDeps, "db" | "policy">): Promise<void> {
  const { version } = policy;
  await db.transaction().execute(async (trx) => {
    const first = await trx
      .insertInto("policy_in_force")
      .values({ version })
      .onConflict((conflict) => conflict.doNothing())
      .returning("version")
      .executeTakeFirst();
    const before = await trx.selectFrom("policy_in_force").select("version").forUpdate().executeTakeFirstOrThrow();
    if (!first && before.version === version) return;

    await trx.updateTable("policy_in_force").set({ version }).execute();
    const previous_policy_version = first ? undefined : before.version;
    const event = { action: "policy.change", policy_version: version, previous_policy_version } as const;
    const tenants = await trx.selectFrom("tenants").select("name").execute();
    await recordAll(
      trx,
      tenants.map(({ name }) => ({ actor: systemActor(name), event })),
    );
  });
}
