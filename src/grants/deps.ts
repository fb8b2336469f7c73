import type { Denials } from "../audit/denials.ts";
import type { Db } from "../db/database.ts";
import type { NotifyDeps } from "../notify/notify.ts";
import type { Policy } from "../policy/policy.ts";

export interface GrantDeps extends NotifyDeps {
  db: Db;
  policy: Policy;
  denials: Denials;
}
