import { randomBytes } from "node:crypto";
import { StrongroomError } from "../contract/errors.ts";
import type { Strongroom } from "../sdk/index.ts";
import { clientOf } from "./connect.ts";
import { CASES, type Case, INSTRUCTIONS } from "./demo-cases.ts";

const MODEL = "chat-large-2";
const RUN_MS = 4200;

/** The sample agent. It stores payloads through the SDK, and sends spans with their content to the gateway. */
export async function runAgent(url: string, key: string): Promise<void> {
  const vault = await clientOf(url, key);
  for (const sample of CASES) {
    const started = Date.now() - RUN_MS;
    const sent = await fetch(`${url}/v1/traces`, {
      method: "POST",
      headers: { authorization: `Bearer ${key}`, "content-type": "application/json" },
      body: JSON.stringify(traceOf(sample, started)),
    });
    if (!sent.ok) throw new StrongroomError("internal", `The gateway refused the sample trace: ${await sent.text()}`);
    await storeRun(vault, sample, started);
  }
}

async function storeRun(vault: Strongroom, sample: Case, started: number): Promise<void> {
  const { subject, trace_id, tool, result, evidence } = sample;
  const failed = typeof result === "string";
  const versions = {
    agent: "support-3.4.0",
    prompt: failed ? "support-v18" : "support-v17",
    model: MODEL,
    tools: { [tool]: failed ? "2.0.0" : "1.9.2" },
  };
  const run = vault.run(sample.run_id, { subjects: [subject], trace_id, versions });
  const messages = [
    { role: "system", content: INSTRUCTIONS },
    { role: "user", content: sample.question },
  ];
  const prompt = await run.put(messages, { kind: "prompt" });
  run.put({ name: tool, arguments: { account: `${subject}@example.com` } }, { kind: "tool_call" });
  run.put(failed ? { error: result } : result, { kind: "tool_result" });
  if (evidence) run.put(evidence, { kind: "evidence", sensitivity: "restricted" });
  run.put([{ role: "assistant", content: sample.answer }], { kind: "response", derived_from: [prompt.artifact_id] });
  run.evaluate({ grounded: !failed, score: failed ? 0.12 : 0.96 }, { sensitivity: "internal" });
  if (failed) run.fail(tool, "timeout");
  run.addUsage({ input_tokens: 300 + sample.question.length, output_tokens: sample.answer.length >> 2 });
  await run.seal({ started_at: new Date(started).toISOString(), ended_at: new Date(started + RUN_MS).toISOString() });
}

/** OTLP JSON, by OpenTelemetry's conventions for generative AI. */
function traceOf({ run_id, trace_id, subject, question, tool, result, answer }: Case, started: number): object {
  const failed = typeof result === "string";
  const rootId = randomBytes(8).toString("hex");
  const nanos = (offset: number): string => `${started + offset}000000`;
  const said = (role: string, part: object): string => JSON.stringify([{ role, parts: [part] }]);
  const account = { account: `${subject}@example.com` };
  const span = (name: string, from: number, to: number, attributes: Record<string, string | number>): object => ({
    traceId: trace_id,
    spanId: randomBytes(8).toString("hex"),
    parentSpanId: rootId,
    name,
    kind: 1,
    startTimeUnixNano: nanos(from),
    endTimeUnixNano: nanos(to),
    attributes: attributesOf({ "gen_ai.operation.name": name.split(" ")[0] ?? "", ...attributes }),
  });
  const chat = (from: number, to: number, reply: object): object =>
    span(`chat ${MODEL}`, from, to, {
      "gen_ai.request.model": MODEL,
      "gen_ai.usage.input_tokens": 150 + question.length,
      "gen_ai.input.messages": said("user", { type: "text", content: question }),
      "gen_ai.output.messages": said("assistant", reply),
    });
  const failure = failed && {
    status: { code: 2, message: result },
    events: [
      {
        name: "exception",
        timeUnixNano: nanos(2950),
        attributes: attributesOf({ "exception.type": "TimeoutError", "exception.message": result }),
      },
    ],
  };
  const root = {
    "agent.run.id": run_id,
    "user.id": subject,
    "gen_ai.input.messages": said("user", { type: "text", content: question }),
  };
  const call = { "gen_ai.tool.name": tool, "gen_ai.tool.call.arguments": JSON.stringify(account) };
  const spans = [
    { ...span("invoke_agent support", 0, RUN_MS, root), spanId: rootId, parentSpanId: undefined },
    chat(20, 930, { type: "tool_call", id: "call_1", name: tool, arguments: account }),
    {
      ...span(
        `execute_tool ${tool}`,
        950,
        2950,
        failed ? call : { ...call, "gen_ai.tool.call.result": JSON.stringify(result) },
      ),
      ...failure,
    },
    chat(2970, 4180, { type: "text", content: answer }),
  ];
  const resource = { attributes: attributesOf({ "service.name": "support-agent" }) };
  return { resourceSpans: [{ resource, scopeSpans: [{ scope: { name: "support-agent" }, spans }] }] };
}

function attributesOf(attributes: Record<string, string | number>): object[] {
  return Object.entries(attributes).map(([key, value]) => ({
    key,
    value: typeof value === "string" ? { stringValue: value } : { intValue: value },
  }));
}
