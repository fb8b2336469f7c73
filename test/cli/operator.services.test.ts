import { expect, onTestFinished, test } from "vitest";
import { CLIENT, startProvider } from "../identity/provider.ts";
import { newStorage } from "../support/storage.ts";
import { ok, startVault } from "../support/vault.ts";
import { shell } from "./shell.ts";

test("an embedded vault is backed up, moved to servers, checked and found current", async () => {
  const [vault, target] = [await startVault({ embedded: true }), await newStorage()];
  onTestFinished(() => Promise.all([vault.close(), target.remove()]).then(() => {}));
  const writer = await (await vault.tenant()).service("writer");
  ok(await writer.upload("content", { run_id: "run_1", kind: "prompt" }));
  await vault.stop();

  const before = shell(vault.env);
  const after = shell({ ...target.env, STRONGROOM_ROOT_KEY: vault.env.STRONGROOM_ROOT_KEY });
  expect((await before.ok(["backup", before.path("backup")])).out).toContain("Backed up");
  expect(await after.tried(["check"])).toMatchObject({ code: 1, err: expect.stringContaining("no vault") });
  expect((await after.ok(["restore", before.path("backup")])).out).toContain("Restored");
  expect(await after.json(["check"])).toMatchObject({ problems: 0, checked: { artifacts: 1 } });
  expect((await after.ok(["recover"])).out).toContain("current");
  expect(await after.json(["recover", "--list-lost"])).toEqual([]);
  expect((await after.tried(["recover", "--release"])).code).toBe(2);
  expect(await after.json(["recover", "--release", "--yes"])).toEqual({ objects: 0, bytes: 0 });
}, 240_000);

test("a person signs in through the provider, with a browser here or elsewhere", async () => {
  // Never called: the browser below puts the vault's loopback address in its place, as a proxy would.
  const publicUrl = "https://vault.test";
  const provider = await startProvider([`${publicUrl}/v1/tenants/sso/oidc/callback`]);
  const oidc = { ...CLIENT, issuer: provider.issuer, groups: { sre: "responder" } };
  const vault = await startVault({ env: { STRONGROOM_PUBLIC_URL: publicUrl }, config: { tenants: { sso: { oidc } } } });
  onTestFinished(() => vault.close().finally(provider.close));
  await vault.tenant("sso");
  provider.signedIn = { sub: "1", email: "oncall@example.com", groups: ["sre"] };

  async function browse(address: string, jar = new Map<string, string>()): Promise<string> {
    const headers = { cookie: [...jar.values()].join("; ") };
    const answer = await fetch(address.replace(publicUrl, vault.url), { redirect: "manual", headers });
    for (const cookie of answer.headers.getSetCookie()) jar.set(cookie.split("=")[0]!, cookie.split(";")[0]!);
    const next = answer.headers.get("location");
    return next ? browse(new URL(next, address).href, jar) : answer.text();
  }

  for (const elsewhere of [false, true]) {
    const user = shell({ STRONGROOM_URL: vault.url });
    const login = user.start(["login", "--tenant", "sso", ...(elsewhere ? ["--no-browser"] : [])], {
      terminal: elsewhere,
    });
    await login.sees(login.stderr, "code_challenge");
    const page = await browse(/http\S+/.exec(login.stderr.text())![0]);
    if (elsewhere) await login.type("The code", `${page.trim().split("\n").at(-1)}\r`);
    expect((await login.done).code).toBe(0);
    expect(await user.json(["whoami"])).toMatchObject({ name: "oncall@example.com", roles: ["responder"] });
  }
}, 240_000);

test("under OIDC, a resumer's new key takes one that works", async () => {
  const provider = await startProvider([]);
  const oidc = { ...CLIENT, issuer: provider.issuer, groups: { sre: "responder" } };
  const env = { STRONGROOM_PUBLIC_URL: "https://vault.test" };
  const vault = await startVault({ env, config: { tenants: { sso: { oidc } } } });
  onTestFinished(() => vault.close().finally(provider.close));
  const t = await vault.tenant("sso");
  const agent = await t.service("writer", "resumer");
  const admin = shell({ STRONGROOM_URL: vault.url, STRONGROOM_TOKEN: t.admin.token });
  const create = ["api-key", "create", agent.id];
  expect(await admin.tried(create)).toMatchObject({ code: 4, err: expect.stringContaining("--current-key-file") });
  const made = await admin.json([...create, "--current-key-file", admin.file("key", `${agent.token}\n`)]);
  await admin.ok(["api-key", "rotate", agent.id, made.id, "--current-key-file", "-"], { stdin: made.api_key });
}, 240_000);
