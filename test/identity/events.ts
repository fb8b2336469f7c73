import { ok, type Tenant, type TestVault } from "../support/vault.ts";

/** A tenant's log so far, as an auditor gets it. */
export async function eventsOf(vault: TestVault, tenant: Tenant, filter = ""): Promise<any[]> {
  const auditor = await tenant.service("auditor");
  await vault.work(/audit/);
  return ok(await auditor.get(`/v1/audit/events?limit=1000&${filter}`)).items;
}
