import { loadPolicy, PACKAGED_POLICY_DIR } from "../policy/load.ts";
import { PERMISSIONS, type Permission, type Policy } from "../policy/policy.ts";
import { loadAllowlist } from "../telemetry/allowlist.ts";

export interface PolicyReport extends Pick<Policy, "version" | "sensitivities" | "grants"> {
  dir: string;
  /** What a person with only that role may do, to at least some artifacts. */
  roles: Record<string, Permission[]>;
}

/** Validates a policy folder as a start would. A fault is a `misconfigured` error that names its file and line. */
export async function checkPolicy(dir: string = PACKAGED_POLICY_DIR): Promise<PolicyReport> {
  const { version, roles, sensitivities, grants, decide } = await loadPolicy(dir);
  await loadAllowlist(dir);
  const permissionsOf = (role: string): Permission[] =>
    PERMISSIONS.filter((permission) => decide({ name: "", type: "person", roles: [role] }, permission).allowed);
  return {
    dir,
    version,
    roles: Object.fromEntries(roles.map((role) => [role, permissionsOf(role)])),
    sensitivities,
    grants,
  };
}
