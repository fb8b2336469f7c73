import { type Client, clientOf, ok, unique } from "./client.ts";

export type Tenant = Awaited<ReturnType<typeof createTenant>>;

/** Gives a person a token without a password, which is slow to hash. */
type SignIn = (tenant: string, id: string) => Promise<string>;

/** A new tenant, and ways to fill it with callers. */
export async function createTenant(url: () => string, operatorKey: string, name = unique("t"), signIn?: SignIn) {
  const created = ok(await clientOf(url, operatorKey).post("/v1/tenants", { name }));
  const admin = clientOf(url, created.admin_key, created.admin_id);
  let approvers: Promise<Client[]> | undefined;

  async function service(...roles: string[]) {
    const body = { name: unique(roles[0] ?? "service"), type: "service", roles };
    const { id, api_key } = ok(await admin.post("/v1/principals", body));
    return clientOf(url, api_key, id, body.name);
  }

  async function person(...roles: string[]) {
    const password = signIn ? undefined : unique("a long password");
    const body = { name: unique(roles[0] ?? "person"), type: "person", roles, password };
    const { id } = ok(await admin.post("/v1/principals", body));
    const token = signIn
      ? await signIn(name, id)
      : ok(await clientOf(url).post("/v1/tokens", { tenant: name, name: body.name, password })).token;
    return clientOf(url, token, id, body.name);
  }

  /** Requests and approves a grant for a person with the `security` role. */
  async function grant(holder: Client, scope: object, fields: object = {}) {
    const request = { role: "security", reason: "A test", duration_seconds: 3600, scope, ...fields };
    let current = ok(await holder.post("/v1/grants", request));
    approvers ??= Promise.all([person("approver"), person("approver")]);
    for (const approver of await approvers) {
      if (current.state === "pending") current = ok(await approver.post(`/v1/grants/${current.id}/approve`));
    }
    return current;
  }

  /** A person who may read everything in the scope for an hour, restricted artifacts too. */
  async function reader(scope: object = { run_ids: ["run_1"] }) {
    const holder = await person("security");
    const { id } = await grant(holder, { max_sensitivity: "restricted", ...scope });
    return { ...holder, grantId: id as string };
  }

  return { name, admin, service, person, grant, reader };
}
