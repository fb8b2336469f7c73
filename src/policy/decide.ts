import * as cedar from "@cedar-policy/cedar-wasm/nodejs";
import { LRUCache } from "lru-cache";
import {
  type Decision,
  type Permission,
  type Policy,
  type PolicyPrincipal,
  type PolicyResource,
  RESOURCE_TYPES,
} from "./policy.ts";

const UNDER_ROLE = new Set<Permission>(["grant.request", "grant.emergency", "artifact.read"]);
const NOT_PERMITTED: Decision = { allowed: false, reason_code: "not_permitted" };

export function cedarRequest(
  { tenant = "", name, type, roles }: PolicyPrincipal,
  permission: Permission,
  { kind = "", sensitivity = "internal", role = "" }: PolicyResource,
): Omit<cedar.StatefulAuthorizationCall, "preparsedPolicySetId"> {
  const principal = { type: "Principal", id: name };
  const resource = { type: RESOURCE_TYPES[permission], id: "" };
  const attrs = { Artifact: { kind, sensitivity }, Grant: { sensitivity }, Vault: {} }[resource.type];
  return {
    principal,
    action: { type: "Action", id: permission },
    resource,
    context: UNDER_ROLE.has(permission) ? { role: { __entity: { type: "Role", id: role } } } : {},
    entities: [
      { uid: principal, attrs: { tenant, name, type }, parents: roles.map((id) => ({ type: "Role", id })) },
      { uid: resource, attrs: attrs as cedar.Context, parents: [] },
    ],
  };
}

/** Decides by the rules that `compileRules` left under `name`. A decision depends on its arguments alone. */
export function createDecide(name: string): Policy["decide"] {
  const remembered = new LRUCache<string, Decision>({ max: 20_000 });

  const evaluate = (principal: PolicyPrincipal, permission: Permission, resource: PolicyResource): Decision => {
    const request = cedarRequest(principal, permission, resource);
    const answer = cedar.statefulIsAuthorized({ ...request, preparsedPolicySetId: name });
    // Cedar skips a rule that fails, even a `forbid`.
    if (answer.type === "failure" || answer.response.diagnostics.errors.length > 0) {
      return { allowed: false, reason_code: "policy_error" };
    }
    const [rule] = answer.response.diagnostics.reason.sort();
    return rule === undefined ? NOT_PERMITTED : { allowed: answer.response.decision === "allow", reason_code: rule };
  };

  const decide = (principal: PolicyPrincipal, permission: Permission, resource: PolicyResource): Decision => {
    if (!UNDER_ROLE.has(permission)) return evaluate(principal, permission, resource);
    const decisions = principal.roles
      .filter((role) => role === (resource.role ?? role))
      .map((role) => evaluate(principal, permission, { ...resource, role }));
    return decisions.find(({ allowed }) => allowed) ?? decisions[0] ?? NOT_PERMITTED;
  };

  return (principal, permission, resource = {}) => {
    const { tenant = "", type, roles } = principal;
    const { kind = "", sensitivity = "", role = "" } = resource;
    // Only the name may hold a space, and it comes last.
    const key = `${permission} ${kind} ${sensitivity} ${role} ${tenant} ${type} ${roles} ${principal.name}`;
    let decision = remembered.get(key);
    if (decision === undefined) {
      decision = decide(principal, permission, resource);
      remembered.set(key, decision);
    }
    return decision;
  };
}
