import type { GrantAction } from "../contract/grants.ts";
import type { Caller } from "../identity/caller.ts";
import type { Policy } from "../policy/policy.ts";
import { PEOPLE_ONLY, permit, type Refusal } from "./rights.ts";
import { type CurrentGrant, OPEN_STATES } from "./state.ts";

/** Whether the caller can take this step now: the reason code that allows it, or why not. */
export function judgeStep(policy: Policy, caller: Caller, grant: CurrentGrant, action: GrantAction): string | Refusal {
  const right = rightTo(policy, caller, grant, action);
  return typeof right === "string" ? (obstacleTo(caller, grant, action) ?? right) : right;
}

function rightTo(policy: Policy, caller: Caller, grant: CurrentGrant, action: GrantAction): string | Refusal {
  if (grant.requester_id === caller.id) {
    if (action === "revoke") return "own_grant";
    const fix = action === "deny" ? "Revoke it to withdraw it." : "Ask another approver.";
    return { code: "forbidden", reason_code: "own_request", message: `Nobody may ${action} their own request. ${fix}` };
  }
  // A policy may let a service take access away, but never give it or vouch for it.
  if (caller.type !== "person" && (action === "approve" || action === "review")) return PEOPLE_ONLY;
  return permit(policy, caller, "grant.decide", { sensitivity: grant.scope.max_sensitivity });
}

function obstacleTo(caller: Caller, grant: CurrentGrant, action: GrantAction): Refusal | undefined {
  const conflict = (reason_code: string, message: string): Refusal => ({ code: "conflict", reason_code, message });
  if (action === "review") {
    if (grant.review === null) return conflict("no_review_owed", "Only emergency access is reviewed.");
    return grant.review === "done" ? conflict("already_reviewed", "This grant has been reviewed.") : undefined;
  }
  if (action === "revoke" ? !OPEN_STATES.includes(grant.state) : grant.state !== "pending") {
    return conflict(`grant_${grant.state}`, `There is nothing to ${action}: the grant's state is ${grant.state}.`);
  }
  if (action === "approve" && grant.approver_ids.includes(caller.id)) {
    return conflict("already_approved", "You have approved this request. It needs another person's approval.");
  }
  return undefined;
}
