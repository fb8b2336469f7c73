import { invalidField } from "../contract/errors.ts";
import type { PrincipalType, Role } from "../contract/identity.ts";
import { PERMISSIONS, type Policy } from "../policy/policy.ts";

/** The policy's own spelling of a role, whatever case it was typed in. */
export function findRole(policy: Policy, typed: string): string | undefined {
  return policy.roles.includes(typed) ? typed : policy.roles.find((role) => role.toLowerCase() === typed.toLowerCase());
}

export function checkRoles(policy: Policy, typed: string[]): string[] {
  const roles = typed.map((name, index) => {
    const role = findRole(policy, name);
    if (role) return role;
    throw invalidField(`roles.${index}`, `is not a role. Use: ${policy.roles.join(", ")}.`);
  });
  return [...new Set(roles)];
}

export function listRoles(policy: Policy, tenant: string): Role[] {
  const types: PrincipalType[] = ["person", "service"];
  return policy.roles.map((name) => ({
    name,
    permissions: PERMISSIONS.filter((permission) =>
      types.some((type) => policy.decide({ tenant, name: "", type, roles: [name] }, permission).allowed),
    ),
  }));
}
