import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { afterAll, afterEach, expect, test, vi } from "vitest";
import { parse } from "yaml";
import { storeFailure } from "../../src/objects/store.ts";
import { listenOnLoopback } from "../support/loopback.ts";
import { ok, useVault } from "../support/vault.ts";

const METRICS_TOKEN = "m".repeat(32);
const exported: { authorization?: string; body: string }[] = [];
const collector = createServer(async (request, response) => {
  exported.push({ authorization: request.headers.authorization, body: await text(request) });
  response.end("{}");
});
afterAll(() => void collector.close().closeAllConnections());

const vault = useVault({
  async env() {
    return {
      STRONGROOM_METRICS_TOKEN: METRICS_TOKEN,
      STRONGROOM_TRACES_URL: `${await listenOnLoopback(collector)}/v1/traces`,
      STRONGROOM_TRACES_HEADERS: "authorization=Basic YTpi==",
    };
  },
});
afterEach(() => vi.restoreAllMocks());

const scrape = async () => (await vault.as(METRICS_TOKEN).get("/metrics")).text;
const fileText = (path: string) => readFileSync(new URL(`../../${path}`, import.meta.url), "utf8");

test("metrics take their own token or the operator's key, and that token opens nothing else", async () => {
  const { admin } = await vault.tenant();
  const callers = [vault.anonymous, vault.as("n".repeat(32)), admin, vault.operator, vault.as(METRICS_TOKEN)];
  const answers = await Promise.all(callers.map((caller) => caller.get("/metrics")));
  expect(answers.map(({ status }) => status)).toEqual([401, 401, 403, 200, 200]);
  expect((await vault.as(METRICS_TOKEN).get("/v1/root-key")).status).toBe(401);
});

test("metrics count requests, denials and emergencies, and name nobody", async () => {
  const t = await vault.tenant("marker-tenant");
  const [id, oncall] = [await (await t.service("writer")).store("x"), await t.person("security")];
  await oncall.read(id);
  const emergency = { role: "security", reason: "Outage", incident: "INC-1", emergency: true, duration_seconds: 60 };
  ok(await oncall.post("/v1/grants", { ...emergency, scope: { run_ids: ["run_1"] } }));
  await oncall.get("/v1/marker-path");
  await vault.work();

  const metrics = await scrape();
  for (const line of [
    'request_duration_seconds_count{method="POST",route="/v1/artifacts"} 1',
    'request_failures_total{method="GET",route="/v1/artifacts/{id}/content",status="403",code="forbidden"} 1',
    'audit_events_total{action="artifact.read",outcome="denied"} 1',
    'audit_events_total{action="grant.emergency",outcome="allowed"} 1',
    "pack_artifacts_count 1",
    "bytes_in_flight 0",
  ]) {
    expect(metrics).toContain(`strongroom_${line}\n`);
  }
  expect(metrics).not.toMatch(new RegExp(`marker-|${id}|${oncall.id}`));
});

test("the docs list the metrics that exist, and each alert uses those and says what to do", async () => {
  const names = [...(await scrape()).matchAll(/^# TYPE strongroom_(\w+)/gm)].map((match) => match[1]!);
  const documented = [...fileText("docs/monitoring.md").matchAll(/^\| `(\w+)` \| (counter|gauge|histogram)/gm)];
  expect(documented.map((match) => match[1]).sort()).toEqual(names.sort());
  for (const { expr, annotations } of parse(fileText("deploy/alerts.yaml")).groups[0].rules) {
    for (const [, name] of expr.matchAll(/strongroom_(\w+?)(_count)?\b/g)) expect(names).toContain(name);
    expect(annotations.action).toBeTypeOf("string");
  }
});

test("readiness follows the store at once, and tells the public no more than the part's name", async () => {
  vi.spyOn(vault.parts.objects, "get").mockRejectedValue(storeFailure("store_unreachable", "at 10.1.2.3 is down"));
  const answer = await vault.anonymous.get("/readyz");
  expect(answer.body).toMatchObject({ status: 503, failing: ["store"] });
  expect(answer.text).not.toContain("10.1.2.3");
  expect(vault.logs.join()).toContain("10.1.2.3");
  expect(await scrape()).toContain('strongroom_ready{part="store"} 0');
  ok(await vault.anonymous.get("/healthz"));
  vi.restoreAllMocks();
  ok(await vault.anonymous.get("/readyz"));
});

test("spans join the caller's trace, and hold nothing that it sent", async () => {
  const t = await vault.tenant();
  const writer = await t.service("writer");
  const [traceId, parentSpanId] = ["1a".repeat(16), "2b".repeat(8)];
  const meta = { run_id: "planted-run", subjects: ["planted-subject"] };
  const answer = await writer.upload("planted-content", meta, { traceparent: `00-${traceId}-${parentSpanId}-01` });
  await writer.get("/v1/runs/planted-run/manifest?planted=1");
  await writer.post("/v1/grants", { planted: "planted" });
  await vault.stop();

  const spans = exported.flatMap(({ body }) => JSON.parse(body).resourceSpans[0].scopeSpans[0].spans);
  const span = spans.find((each) => each.traceId === traceId);
  expect(span).toMatchObject({ name: "POST /v1/artifacts", parentSpanId });
  expect(Math.abs(Number(span.startTimeUnixNano) / 1e6 - Date.now())).toBeLessThan(60_000);
  expect(JSON.stringify(span.attributes)).toContain(answer.headers.get("x-request-id"));
  expect(spans.map(({ name }) => name)).toContain("store put");
  expect(exported[0]!.authorization).toBe("Basic YTpi==");
  expect(JSON.stringify(exported)).not.toMatch(new RegExp(`planted|${writer.token}`));
});
