import { readClock } from "../../src/db/database.ts";
import type { Answer } from "../support/client.ts";
import { type Client, ok, type TestVault } from "../support/vault.ts";

export const HOUR = 3600;
export const DAY = 24 * HOUR;
export const RESTRICTED = { scope: { run_ids: ["run_1"], max_sensitivity: "restricted" } };

export const request = (who: Client, fields: object = {}) =>
  who.post("/v1/grants", { reason: "Wrong renewal answer", scope: { run_ids: ["run_1"] }, ...fields });

export const ask = async (who: Client, fields?: object): Promise<string> => ok(await request(who, fields)).id;

export const step = (who: Client, action: string, id: string, body?: object) =>
  who.post(`/v1/grants/${id}/${action}`, body);

export const show = async (who: Client, id: string) => ok(await who.get(`/v1/grants/${id}`));

export const actions = (grant: any) => grant.timeline.map((each: any) => each.action);

/** The status, with the reason code or the field if there is one. */
export const outcome = ({ status, body }: Answer) => `${status} ${body?.reason_code ?? body?.field ?? ""}`.trim();

/** A new tenant with one artifact in `run_1`, and the people whom most tests need. */
export async function scene(vault: TestVault, name?: string) {
  const tenant = await vault.tenant(name);
  const [writer, oncall, security, approver] = await Promise.all([
    tenant.service("writer"),
    tenant.person("responder"),
    tenant.person("security"),
    tenant.person("approver"),
  ]);
  return {
    tenant,
    writer,
    oncall,
    security,
    approver,
    artifact: await writer.store("the prompt"),

    async approved(who: Client, fields?: object) {
      const id = await ask(who, fields);
      ok(await step(approver, "approve", id));
      return id;
    },

    async events(filter: string): Promise<any[]> {
      await vault.work(/grant|audit|seal/);
      const auditor = await tenant.service("auditor");
      return ok(await auditor.get(`/v1/audit/events?limit=1000&${filter}`)).items;
    },

    fromNow: async (seconds: number) => new Date(+(await readClock(vault.parts.db)) + seconds * 1000).toISOString(),
  };
}
