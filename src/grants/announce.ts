import type { Db } from "../db/database.ts";
import { type Notice, type NotifyDeps, notify } from "../notify/notify.ts";
import type { CurrentGrant } from "./state.ts";

/** The reason, the incident and comments stay in the vault: they often name a person. */
export function announce(
  trx: Db,
  deps: NotifyDeps,
  type: Notice["type"],
  grant: CurrentGrant,
  more: Notice["data"] = {},
): Promise<void> {
  const data = {
    grant_id: grant.id,
    state: grant.state,
    requester: grant.requester_name,
    requester_id: grant.requester_id,
    role: grant.role,
    max_sensitivity: grant.scope.max_sensitivity,
    duration_seconds: grant.duration_seconds,
    ...(grant.review_due_at === null
      ? { approvals: grant.approver_ids.length, approvals_required: grant.approvals_required }
      : { review_due_at: grant.review_due_at.toISOString() }),
    ...more,
  };
  return notify(trx, deps, grant.tenant, { type, data });
}
