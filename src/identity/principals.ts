import { deny } from "../audit/denials.ts";
import { type Actor, record } from "../audit/record.ts";
import { StrongroomError } from "../contract/errors.ts";
import type { CreatedPrincipal, NewPrincipal, Principal, PrincipalChange } from "../contract/identity.ts";
import { newId } from "../contract/ids.ts";
import { type Db, NOW } from "../db/database.ts";
import { administer, findPrincipal, keepAnAdmin } from "./administer.ts";
import { type Decided, insertApiKey } from "./api-keys.ts";
import { authorize } from "./authorize.ts";
import type { Caller } from "./caller.ts";
import { toPrincipal } from "./directory.ts";
import { hashPassword, loginOf } from "./passwords.ts";
import { mayChange, RESUMER_PROTECTED } from "./resumers.ts";
import { noteStep, roleStep, type Step } from "./role-changes.ts";
import { checkRoles } from "./roles.ts";
import type { IdentityDeps } from "./state.ts";
import type { PrincipalRow } from "./tables.ts";
import { endTokensOf } from "./tokens.ts";

export async function createPrincipal(
  deps: IdentityDeps,
  caller: Caller,
  body: NewPrincipal,
): Promise<CreatedPrincipal> {
  const decided = await authorize(deps, caller, "principal.manage", { action: "principal.create" });
  const { name, type, password, key_expires_at } = body;
  const roles = checkRoles(deps.policy, body.roles);
  if (type === "service" && password !== undefined) throw serviceWithPassword();
  if (type === "person" && key_expires_at !== undefined) {
    throw new StrongroomError("invalid", "Only a service has keys. Leave key_expires_at out.", {
      field: "key_expires_at",
    });
  }
  const password_hash = password === undefined ? null : await hashPassword(deps, caller, password);
  return deps.db.transaction().execute(async (trx) => {
    const login = loginOf(name);
    const row = await insertPrincipal(trx, deps, caller, { name, type, roles, login, password_hash }, decided);
    if (!row) {
      throw new StrongroomError("conflict", "A principal of that name exists, perhaps disabled. Choose another name.", {
        field: "name",
      });
    }
    if (type === "person") return toPrincipal(row);
    const key = { expires_at: key_expires_at, field: "key_expires_at" };
    const { id, api_key } = await insertApiKey(trx, deps, caller, row.id, key, decided);
    return { ...toPrincipal(row), api_key, key_id: id };
  });
}

/** Adds a principal to the actor's tenant, and gives undefined if it is there already. */
export async function insertPrincipal(
  trx: Db,
  deps: IdentityDeps,
  actor: Actor,
  values: Pick<PrincipalRow, "name" | "type" | "roles"> &
    Partial<Pick<PrincipalRow, "login" | "provider_id" | "password_hash">>,
  decided: Decided = {},
): Promise<PrincipalRow | undefined> {
  const row = await trx
    .insertInto("principals")
    .values({ id: newId("prn"), tenant: actor.tenant, ...values })
    .onConflict((conflict) => conflict.doNothing())
    .returningAll()
    .executeTakeFirst();
  if (!row) return undefined;
  await record(trx, actor, { ...decided, action: "principal.create", principal_id: row.id, roles: row.roles });
  await noteStep(trx, deps, actor, row, { change: "created", added: row.roles });
  return row;
}

export async function changePrincipal(
  deps: IdentityDeps,
  caller: Caller,
  id: string,
  change: PrincipalChange,
): Promise<Principal> {
  const decided = await authorize(deps, caller, "principal.manage", { action: "principal.update" });
  const event = { ...decided, principal_id: id };
  const { password, disabled } = change;
  const roles = change.roles && checkRoles(deps.policy, change.roles);
  const { type, provider_id } = await findPrincipal(deps.db, caller.tenant, id);
  if (type === "service" && password !== undefined) throw serviceWithPassword();
  if (provider_id !== null && (roles || password !== undefined)) {
    const message =
      "The OIDC provider signs this person in and sets their roles. Change their groups there, or disable them here.";
    return deny(deps, caller, { ...event, reason_code: "provider_managed" }, message);
  }
  const password_hash = password === undefined ? undefined : await hashPassword(deps, caller, password);
  const wanted = { roles, disabled, password_hash };
  const changed = await administer(deps, caller.tenant, async (trx) => {
    const before = await findPrincipal(trx, caller.tenant, id);
    if (!mayChange(deps, before, wanted)) return undefined;
    const after = await updatePrincipal(trx, deps, caller, before, wanted, decided);
    await keepAnAdmin(trx, deps, before);
    return toPrincipal(after);
  });
  return changed ?? deny(deps, caller, { ...event, reason_code: "resumer_protected" }, RESUMER_PROTECTED);
}

/** Applies whatever differs, records it, and shows it to approvers. Disabling and a new password end all tokens. */
export async function updatePrincipal(
  trx: Db,
  deps: IdentityDeps,
  actor: Actor,
  before: PrincipalRow,
  wanted: { roles?: string[]; disabled?: boolean; password_hash?: string },
  decided: Decided = {},
): Promise<PrincipalRow> {
  const { roles, disabled, password_hash } = wanted;
  const newRoles = roles && roleStep(before.roles, roles);
  const steps: Step[] = newRoles ? [newRoles] : [];
  if (disabled !== undefined && disabled !== before.disabled) steps.push({ change: disabled ? "disabled" : "enabled" });
  if (password_hash) steps.push({ change: "password_reset" });
  if (steps.length === 0) return before;

  const principal_id = before.id;
  const after = await trx
    .updateTable("principals")
    .set({ ...wanted, roles_changed_at: newRoles && NOW, password_reset_at: password_hash ? NOW : undefined })
    .where("id", "=", principal_id)
    .returningAll()
    .executeTakeFirstOrThrow();
  if (disabled || password_hash) await endTokensOf(trx, principal_id);
  const event = { ...decided, principal_id };
  if (steps.some((step) => step.change !== "password_reset")) {
    await record(trx, actor, { ...event, action: "principal.update", roles: after.roles, disabled: after.disabled });
  }
  if (password_hash) await record(trx, actor, { ...event, action: "password.reset" });
  for (const step of steps) await noteStep(trx, deps, actor, after, step);
  return after;
}

function serviceWithPassword(): StrongroomError {
  return new StrongroomError("invalid", "A service uses API keys. Leave password out.", { field: "password" });
}
