import { recordDenial } from "../audit/denials.ts";
import { StrongroomError } from "../contract/errors.ts";
import type { GrantEvent } from "../contract/grants.ts";
import type { Db } from "../db/database.ts";
import { refreshCallers } from "../identity/authenticate.ts";
import { explainRefusal, judge } from "../identity/authorize.ts";
import type { Caller } from "../identity/caller.ts";
import type { Permission, Policy, PolicyResource } from "../policy/policy.ts";
import type { GrantDeps } from "./deps.ts";

/** Why a step cannot be taken. */
export interface Refusal {
  code: "forbidden" | "conflict";
  reason_code: string;
  message: string;
}

export const PEOPLE_ONLY: Refusal = {
  code: "forbidden",
  reason_code: "people_only",
  message: "Only people request, approve and review access. Sign in as a person instead of using an API key.",
};

/** The policy's reason code if the caller has the permission, or else a refusal that says what would help. */
export function permit(
  policy: Policy,
  caller: Caller,
  permission: Permission,
  resource: PolicyResource,
): string | Refusal {
  const { allowed, reason_code } = judge(policy, caller, permission, resource);
  if (allowed) return reason_code;
  return { code: "forbidden", reason_code, message: explainRefusal(policy, caller, permission, reason_code, resource) };
}

export function refuse({ code, reason_code, message }: Refusal): never {
  throw new StrongroomError(code, message, { reason_code });
}

/** The first of the caller's roles under which they have all of these permissions. */
export function roleFor(
  policy: Policy,
  caller: Caller,
  permissions: Permission[],
  resource: PolicyResource,
): string | undefined {
  if (caller.type !== "person") return undefined;
  return caller.roles.find((role) =>
    permissions.every((permission) => judge(policy, caller, permission, { ...resource, role }).allowed),
  );
}

/**
 * Runs `work` in a transaction, as the caller is now. Their row is locked first, so a change of their roles comes
 * wholly before or after. A refusal rolls the work back, and is then recorded as `attempt`.
 */
export async function actAs<Result>(
  deps: GrantDeps,
  caller: Caller,
  attempt: GrantEvent,
  work: (trx: Db, caller: Caller) => Promise<Result>,
): Promise<Result> {
  try {
    return await deps.db.transaction().execute(async (trx) => {
      await trx.selectFrom("principals").select("id").where("id", "=", caller.id).forNoKeyUpdate().execute();
      const [current] = await refreshCallers(trx, [caller]);
      if (current === undefined)
        throw new StrongroomError("unauthenticated", "The credential has ended. Sign in again.");
      return work(trx, current);
    });
  } catch (error) {
    if (error instanceof StrongroomError && (error.code === "forbidden" || error.code === "conflict")) {
      const { reason_code } = error.facts;
      await recordDenial(deps, caller, { ...attempt, reason_code, policy_version: deps.policy.version });
    }
    throw error;
  }
}
