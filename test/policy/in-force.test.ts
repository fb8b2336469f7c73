import { expect, test } from "vitest";
import { recordPolicyChange } from "../../src/grants/policy-change.ts";
import { ask, outcome, RESTRICTED, request, scene, show, step } from "../grants/scene.ts";
import { ok, useVault } from "../support/vault.ts";
import { type Edits, MANUAL_EXAMPLES, policyFolder } from "./folder.ts";

const vault = useVault({ env: () => ({ STRONGROOM_POLICY_DIR: policyFolder(MANUAL_EXAMPLES) }) });

test("the manual's example: contractors never see tool results", async () => {
  const { tenant, writer, oncall, artifact, approved } = await scene(vault);
  const contractor = await tenant.person("responder", "contractor");
  const result = await writer.store("rows", { kind: "tool_result" });
  expect((await contractor.read(result)).body.request).toBeUndefined();
  await Promise.all([approved(oncall), approved(contractor)]);

  expect(outcome(await oncall.read(result))).toBe("200");
  expect(outcome(await contractor.read(artifact))).toBe("200");
  expect(outcome(await contractor.read(result))).toBe("403 contractor_no_tool_results");
  const { text } = await contractor.get("/v1/runs/run_1/export");
  expect([text.includes("the prompt"), text.includes("rows")]).toEqual([true, false]);
});

test("the manual's example: only the security team decides on restricted content", async () => {
  const { tenant, security, approver } = await scene(vault);
  const id = await ask(security, RESTRICTED);
  expect(outcome(await step(approver, "approve", id))).toBe("403 restricted_needs_security_approver");
  expect(ok(await approver.get("/v1/grants?awaiting=decision")).items).toEqual([]);
  for (const _ of [1, 2]) ok(await step(await tenant.person("approver", "security"), "approve", id));
  expect((await show(security, id)).state).toBe("active");
});

test("a new policy is logged once and tightens pending requests, but cannot lift the promises", async () => {
  const { tenant, writer, oncall, approver, artifact, events } = await scene(vault);
  const pending = await ask(oncall, { duration_seconds: 7200 });
  const previous_policy_version = vault.parts.policy.version;
  const edits: Edits = {
    "roles.cedar": () => '@id("anything") permit (principal, action, resource);',
    "sensitivities.yaml": (text) => text.replace(/1(\s+longest_grant:) 4h/, "2$1 10m"),
  };
  await vault.restart({ STRONGROOM_POLICY_DIR: policyFolder(edits) });
  await recordPolicyChange(vault.parts);
  const policy_version = vault.parts.policy.version;
  expect(await events("action=policy.change")).toMatchObject([{ policy_version, previous_policy_version }]);

  const checkpoint = await writer.store("state", { kind: "checkpoint" });
  for (const who of [writer, tenant.admin, oncall, approver]) {
    for (const id of [artifact, checkpoint]) expect((await who.read(id)).status).toBe(403);
  }
  expect(outcome(await request(writer))).toBe("403 people_only");
  expect(outcome(await step(writer, "approve", pending))).toBe("403 people_only");
  expect(outcome(await step(oncall, "approve", pending))).toBe("403 own_request");
  const stranger = await (await vault.tenant()).person("security");
  await ask(stranger, { emergency: true, scope: { run_ids: ["run_1"], artifact_ids: [artifact] } });
  expect([await stranger.read(artifact), await step(stranger, "approve", pending)].map(outcome)).toEqual([
    "404",
    "404",
  ]);

  expect(ok(await step(approver, "approve", pending))).toMatchObject({ state: "pending", approvals_required: 2 });
  const granted = ok(await step(await tenant.person(), "approve", pending));
  expect(granted).toMatchObject({ state: "active", duration_seconds: 600 });
});
