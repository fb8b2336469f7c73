import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { parse } from "yaml";
import { termsOf } from "../../src/grants/scope.ts";
import { loadPolicy } from "../../src/policy/load.ts";
import { checkPolicy } from "../../src/server/policy-check.ts";
import { type Edits, policyFolder } from "./folder.ts";

const table = parse(readFileSync(new URL("cases.yaml", import.meta.url), "utf8"));
const policy = await loadPolicy();

describe("the default policy", () => {
  test("gives each role its permissions and no others", async () => {
    const sorted = (roles: Record<string, string[]>) =>
      Object.entries(roles).map(([role, may]) => [role, may.toSorted()]);
    expect(sorted((await checkPolicy()).roles)).toEqual(sorted(table.roles));
  });

  test.each<any>(table.cases)("%j", ({ roles, type = "person", may, may_not, resource, because }) => {
    expect(policy.decide({ name: "someone", type, roles }, may ?? may_not, resource)).toEqual({
      allowed: may !== undefined,
      reason_code: because ?? "not_permitted",
    });
  });

  test("has the documented terms", () => {
    expect(policy.sensitivities).toEqual({
      internal: { retentionSeconds: 90 * 86_400, approvals: 1, longestGrantSeconds: 8 * 3600 },
      confidential: { retentionSeconds: 30 * 86_400, approvals: 1, longestGrantSeconds: 4 * 3600 },
      restricted: { retentionSeconds: 7 * 86_400, approvals: 2, longestGrantSeconds: 3600 },
    });
  });
});

describe("a faulty policy is refused, naming file and line", () => {
  const refusalOf = (edits: Edits) =>
    checkPolicy(policyFolder(edits)).then(
      () => "accepted",
      (error) => `${error.code}: ${error.message}`,
    );

  test.each([
    ["", 15],
    ["approvals: 0", 16],
    ["approvals: -1", 16],
    ["approvals: 1.5", 16],
    ['approvals: "abc"', 16],
  ])("the approval count %j", async (line, at) => {
    expect(await refusalOf({ "sensitivities.yaml": (text) => text.replace("approvals: 2", line) })).toMatch(
      new RegExp(`^misconfigured.*sensitivities.yaml:${at}:\\d+: restricted.approvals: must be a whole number`, "s"),
    );
  });

  test.each<[string, string | RegExp, string, RegExp]>([
    ["sensitivities.yaml", "7d", "7", /:15:14: restricted.retention: .* such as 4h/],
    ["sensitivities.yaml", "7d", "99999999d", /:15:14: restricted.retention: .* or less/],
    ["sensitivities.yaml", "7d", "7d\n  retension: 1d", /:16:\d+: restricted.retension/],
    ["sensitivities.yaml", "7d", "7d\n  retention: 1d", /:16:3: .*DUPLICATE_KEY/],
    ["sensitivities.yaml", /restricted:.*/s, "", /:1:1: restricted/],
    ["sensitivities.yaml", /.*/s, "", /:1:1: the file/],
    ["sensitivities.yaml", "7d", "*nowhere", /:15:14: .*alias/],
    ["grants.yaml", "15m", "0m", /:8:21: emergency.default_duration/],
    ["schema.cedarschema", "entity Vault;", "entity Vault", /:1[134]:\d+: /],
    ["schema.cedarschema", '"admin"', '"Site Admin"', /:3:1: list the roles/],
    ["schema.cedarschema", "kind: String", "kind: String, owner: String", /:16:\d+: "artifact.write" .*owner/],
    ["schema.cedarschema", '"hold.manage", ', "", /:1:1: "hold.manage" is not declared/],
  ])("%s with %s as %j", async (file, from, to, expected) => {
    const refusal = await refusalOf({ [file]: (text) => text.replace(from, to) });
    expect(refusal).toMatch(new RegExp(file + expected.source));
  });

  test.each<[string, RegExp]>([
    ['@id("a")\nforbid (principal, action resource);', /:3:27: .*unexpected token/],
    ['@id("a")\nforbid (principal in Role::"contractor", action, resource);', /:3:\d+: .*contractor/],
    ['@id("a")\nforbid (principal, action == Action::"artifact.raed", resource);', /:3:\d+: .*artifact.read/],
    ['@id("a") // 한국어\nforbid (principal, action, resource)\nwhen { principal.nmae == "x" };', /:4:8: .*nmae/],
    ['@id("a")\nforbid (principal is Vault, action, resource);', /:2:1: /],
    ["forbid (principal, action, resource);", /:2:1: .*@id/],
    ['@id("role_admin")\nforbid (principal, action, resource);', /:2:1: .*unique/],
    ['@id("a")\nforbid (principal == ?principal, action, resource);', /:2:1: templates/],
  ])("the rule %j", async (rule, expected) => {
    const refusal = await refusalOf({ "site.cedar": () => `// Règles du site: 규칙\n${rule}` });
    expect(refusal).toMatch(new RegExp(`site.cedar${expected.source}`));
  });

  test("a missing folder or file", async () => {
    const dir = policyFolder();
    await expect(loadPolicy(join(dir, "nowhere"))).rejects.toThrow(/nowhere cannot be read/);
    rmSync(join(dir, "grants.yaml"));
    await expect(loadPolicy(dir)).rejects.toThrow(/has no grants.yaml/);
  });
});

test("a forbid that fails while it is evaluated refuses", async () => {
  const overflow = '@id("a") forbid (principal, action, resource) when { 9223372036854775807 + 1 < 0 };';
  const { decide } = await loadPolicy(policyFolder({ "site.cedar": () => overflow }));
  const admin = { name: "admin", type: "service", roles: ["admin"] };
  expect(decide(admin, "key.manage")).toEqual({ allowed: false, reason_code: "policy_error" });
  expect(policy.decide(admin, "key.manage").allowed).toBe(true);
});

test("a remembered decision is not given to another principal or tenant", async () => {
  const rule = `@id("a") forbid (principal, action, resource) when { principal.name == "x" && principal.tenant == "t" };`;
  const { decide } = await loadPolicy(policyFolder({ "site.cedar": () => rule }));
  const may = (tenant: string, name: string) =>
    decide({ tenant, name, type: "person", roles: ["admin"] }, "key.manage").allowed;
  expect([may("t", "y"), may("u", "x"), may("t", "x")]).toEqual([true, true, false]);
});

test("the version follows what the files say, not where they lie or how their lines end", async () => {
  const windows = await loadPolicy(policyFolder({ "roles.cedar": (text) => `\uFEFF${text.replaceAll("\n", "\r\n")}` }));
  const changed = await loadPolicy(policyFolder({ "grants.yaml": (text) => text.replace("15m", "10m") }));
  expect(windows.version).toBe(policy.version);
  expect(changed.version).not.toBe(policy.version);
});

test("asking for a higher sensitivity is no way around stricter terms for a lower one", () => {
  const internal = { retentionSeconds: 60, approvals: 3, longestGrantSeconds: 60 };
  const inverted = { ...policy, sensitivities: { ...policy.sensitivities, internal } };
  expect(termsOf(inverted, { max_sensitivity: "confidential" })).toEqual({ approvals: 3, longestSeconds: 60 });
});

test("a rule that narrows a permission to some artifacts does not refuse it outright", async () => {
  const rule = `@id("evaluations_only") forbid (principal, action == Action::"artifact.write", resource)
    unless { resource.kind == "evaluation" && resource.sensitivity == "restricted" };`;
  const { decide } = await loadPolicy(policyFolder({ "site.cedar": () => rule }));
  const writer = { name: "grader", type: "service", roles: ["writer"] };
  expect(decide(writer, "artifact.write").allowed).toBe(true);
  expect(decide(writer, "artifact.write", { kind: "evaluation", sensitivity: "restricted" }).allowed).toBe(true);
  for (const resource of [{ kind: "prompt" }, { kind: "evaluation", sensitivity: "internal" } as const]) {
    expect(decide(writer, "artifact.write", resource)).toEqual({ allowed: false, reason_code: "evaluations_only" });
  }
});
