import { type Actor, record } from "../audit/record.ts";
import type { Page } from "../contract/fields.ts";
import type { RoleChange, RoleChangeQuery } from "../contract/identity.ts";
import type { Db } from "../db/database.ts";
import { checkCursor, toPage } from "../db/page.ts";
import { notify } from "../notify/notify.ts";
import { authorize, judge } from "./authorize.ts";
import type { Caller } from "./caller.ts";
import type { IdentityDeps } from "./state.ts";
import type { PrincipalRow } from "./tables.ts";

export interface Step {
  change: RoleChange["change"];
  added?: string[];
  removed?: string[];
}

/** The step from one set of roles to another, if they differ. */
export function roleStep(before: string[], after: string[]): Step | undefined {
  const added = after.filter((role) => !before.includes(role));
  const removed = before.filter((role) => !after.includes(role));
  return added.length + removed.length > 0 ? { change: "roles", added, removed } : undefined;
}

/** Shows a step to approvers, and announces it unless it only adds a service, which can pose as nobody. */
export async function noteStep(
  trx: Db,
  deps: IdentityDeps,
  actor: Actor,
  principal: PrincipalRow,
  { change, added = [], removed = [] }: Step,
): Promise<void> {
  const { tenant, id: principal_id, name: principal_name } = principal;
  const step = { change, principal_id, actor_id: actor.id, added, removed };
  await trx
    .insertInto("role_changes")
    .values({ tenant, ...step })
    .execute();
  if (change === "created" && principal.type === "service") return;
  await notify(trx, deps, tenant, { type: "principal.roles_changed", data: { ...step, principal_name } });
}

/** Newest first. It is for those who weigh requests or watch the admins, and for the admins themselves. */
export async function listRoleChanges(
  deps: IdentityDeps,
  caller: Caller,
  { cursor, limit, since }: RoleChangeQuery,
): Promise<Page<RoleChange>> {
  const oversight = ["audit.read", "principal.manage"] as const;
  const permission = oversight.find((each) => judge(deps.policy, caller, each).allowed) ?? "grant.decide";
  const event = await authorize(deps, caller, permission, { action: "principal.list" });
  let query = deps.db
    .selectFrom("role_changes as step")
    .innerJoin("principals as principal", "principal.id", "step.principal_id")
    .leftJoin("principals as actor", "actor.id", "step.actor_id")
    .select(["seq", "time", "change", "principal_id", "actor_id", "added", "removed"])
    .select(["principal.name as principal_name", "principal.type as principal_type"])
    .select(({ fn }) => fn.coalesce("actor.name", "actor_id").as("actor_name"))
    .where("step.tenant", "=", caller.tenant);
  if (cursor) query = query.where("seq", "<", Number(checkCursor(cursor)));
  if (since) query = query.where("time", ">=", new Date(since));
  const rows = await query
    .orderBy("seq", "desc")
    .limit(limit + 1)
    .execute();
  await record(deps.db, caller, event);
  return toPage(
    rows,
    limit,
    (row) => row.seq,
    ({ seq: _, time, ...step }) => ({ time: time.toISOString(), ...step }),
  );
}
