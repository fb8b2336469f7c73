import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { afterAll, describe, expect, test } from "vitest";
import { listenOnLoopback } from "../support/loopback.ts";
import { ok, useVault } from "../support/vault.ts";
import { modelSuite } from "./model-suite.ts";
import { oversightSuite } from "./oversight-suite.ts";
import { readingSuite } from "./reading-suite.ts";
import { requestSuite } from "./request-suite.ts";
import { ask, DAY, scene, step } from "./scene.ts";

const notices: any[] = [];
const receiver = createServer(async (incoming, outgoing) => {
  notices.push(await json(incoming));
  outgoing.end();
});
afterAll(() => void receiver.close().closeAllConnections());

const vault = useVault({
  async config() {
    const url = await listenOnLoopback(receiver);
    return { tenants: { notified: { notify: [{ type: "webhook", url, secret: "a secret of sufficient length" }] } } };
  },
});

describe("requesting", () => requestSuite(vault));
describe("reading", () => readingSuite(vault));
describe("overseeing", () => oversightSuite(vault));
describe("the model", () => modelSuite(vault));

test("every step is announced once, with a link and without typed text", async () => {
  const { tenant, oncall, security, approver, approved } = await scene(vault, "notified");
  const granted = await approved(oncall, { reason: "marker" });
  const denied = await ask(oncall);
  ok(await step(approver, "deny", denied, { comment: "marker" }));
  ok(await tenant.admin.patch(`/v1/principals/${oncall.id}`, { disabled: true }));
  const emergency = await ask(security, { emergency: true, incident: "marker" });
  await vault.advance(DAY);
  await vault.work(/grant|notify/);
  ok(await step(approver, "review", emergency));
  await vault.work(/grant|notify/);

  const about = (id: string) => notices.filter(({ data }) => data.grant_id === id).map(({ type }) => type);
  expect(about(granted)).toEqual(["grant.requested", "grant.approved", "grant.revoked"]);
  expect(about(denied)).toEqual(["grant.requested", "grant.denied"]);
  expect(about(emergency)).toEqual(["grant.emergency", "grant.review_overdue", "grant.reviewed"]);
  expect(JSON.stringify(notices)).toContain(`/#/grants/${emergency}`);
  expect(JSON.stringify(notices)).not.toContain("marker");
});
