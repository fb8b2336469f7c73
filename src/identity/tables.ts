import type { Generated, Selectable } from "kysely";
import type { PrincipalType, RoleChange } from "../contract/identity.ts";

interface PrincipalsTable {
  id: string;
  tenant: string;
  name: string;
  type: PrincipalType;
  roles: string[];
  disabled: Generated<boolean>;
  login: string | null;
  provider_id: string | null;
  password_hash: string | null;
  created_at: Generated<Date>;
  roles_changed_at: Date | null;
  password_reset_at: Date | null;
}

interface CredentialsTable {
  id: string;
  principal_id: string;
  kind: "key" | "session" | "run" | "code";
  secret_hash: string | null;
  label: string | null;
  run_id: string | null;
  parent_id: string | null;
  created_at: Generated<Date>;
  expires_at: Date | null;
  revoked_at: Date | null;
  last_used_at: Date | null;
}

interface RoleChangesTable {
  seq: Generated<number>;
  tenant: string;
  principal_id: string;
  actor_id: string;
  change: RoleChange["change"];
  added: string[];
  removed: string[];
  time: Generated<Date>;
}

export type PrincipalRow = Selectable<PrincipalsTable>;
export type CredentialRow = Selectable<CredentialsTable>;

declare module "../db/database.ts" {
  interface Tables {
    principals: PrincipalsTable;
    credentials: CredentialsTable;
    role_changes: RoleChangesTable;
  }
}
