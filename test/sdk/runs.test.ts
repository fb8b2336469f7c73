import { createHash } from "node:crypto";
import { sql } from "kysely";
import { describe, expect, test } from "vitest";
import { compareManifests, type Ending } from "../../src/sdk/index.ts";
import { useVault } from "../support/vault.ts";
import { failure, META, setUp } from "./clients.ts";

const vault = useVault();

describe("manifests", () => {
  test("a run carries its defaults, collects its references and seals what happened", async () => {
    const { writer, person } = await setUp(vault);
    const versions = { model: "claude@20240620", tools: { search: "1.3" } };
    const run = writer.run("run", { subjects: ["user-1"], sensitivity: "restricted", trace_id: "t1", versions });
    void run.put("prompt", { kind: "prompt", subjects: ["user-2"], sensitivity: undefined });
    run.addUsage({ input_tokens: 3, cost_usd: 0.5 });
    run.addUsage({ input_tokens: 4, output_tokens: undefined });
    const timeout = Object.assign(new Error("SECRET"), { code: "ETIMEDOUT" });
    await expect(run.stage("retrieve", () => Promise.reject(timeout))).rejects.toBe(timeout);
    run.fail("generate", "refused");
    const manifest = await run.seal({ final_state: { done: false }, versions: { tools: { mail: "2" } } });

    expect(run.references.map(({ sensitivity }) => sensitivity)).toEqual(["restricted", "restricted"]);
    expect(manifest).toMatchObject({
      schema_version: 1,
      run_id: "run",
      trace_id: "t1",
      outcome: "failure",
      failure: { stage: "retrieve", reason_code: "ETIMEDOUT" },
      versions: { model: "claude@20240620", tools: { search: "1.3", mail: "2" } },
      usage: { input_tokens: 7, cost_usd: 0.5 },
      artifacts: run.references.map(({ uri }) => uri),
      final_state_hash: run.references[1]?.hash,
    });
    expect(await (await person("responder")).run("run").manifest()).toEqual(manifest);
    const privacy = await person("privacy");
    const matched = async (subject: string) => (await privacy.erasures.preview({ subject, reason: "check" })).matched;
    expect([await matched("user-1"), await matched("user-2")]).toEqual([2, 1]);
  });

  test("its hash is of canonical JSON, is in the log, and shows a change to the row", async () => {
    const { writer, person } = await setUp(vault);
    await writer.put("x", META);
    const { hash, ...rest } = await writer.run("run").seal({ usage: { b: 1, a: 2 } });
    const names = [...Object.keys(rest), "a", "b"].sort();
    expect(hash).toBe(`sha256:${createHash("sha256").update(JSON.stringify(rest, names)).digest("hex")}`);

    await vault.work();
    const events = await (await person("auditor")).audit.events({ action: "manifest.seal" }).all();
    expect(events).toMatchObject([{ run_ids: ["run"], manifest_hash: hash }]);

    const forged = sql`replace(document::text, '"success"', '"failure"')::json`;
    await sql`update manifests set document = ${forged} where document->>'hash' = ${hash}`.execute(vault.parts.db);
    expect((await failure(writer.run("run").manifest())).code).toBe("damaged");
  });

  test("it is sealed once: a repeat gets the same answer, and evaluations change nothing", async () => {
    const { writer, reader } = await setUp(vault);
    const run = writer.run("run");
    await run.put("x", { kind: "prompt" });
    const [first, twin] = await Promise.all([run.seal(), run.seal()]);
    await run.evaluate({ score: 1 });
    expect([twin, await run.seal(), await run.manifest()]).toEqual([first, first, first]);
    expect((await failure(run.seal({ outcome: "failure" }))).code).toBe("conflict");
    expect(await reader.run("run").artifacts({ kind: "evaluation" }).all()).toHaveLength(1);
  });

  test("a repeated seal stores its final state once, even where equal content hashes differently", async () => {
    const { writer, idsIn } = await setUp(vault);
    const run = writer.run("run", { sensitivity: "restricted" });
    const seal = (step: number) => run.seal({ final_state: { step } });
    const [first, twin] = await Promise.all([seal(1), seal(1)]);
    expect([twin, await seal(1)]).toEqual([first, first]);
    expect(await failure(seal(2))).toMatchObject({ code: "conflict", facts: { field: "final_state" } });
    expect([run.references.length, (await idsIn("run")).length]).toEqual([1, 1]);
  });

  test("only the run's first writer seals it, and another tenant sees nothing", async () => {
    const { tenant, writer, connect } = await setUp(vault);
    const second = connect({ token: (await tenant.service("writer")).token });
    expect((await failure(writer.run("run").seal())).code).toBe("not_found");
    const own = await writer.put("x", META);
    await second.put("y", META);
    expect((await failure(second.run("run").seal())).facts).toMatchObject({ reason_code: "not_first_writer" });
    expect((await writer.run("run").seal()).artifacts).toEqual([own.uri]);
    expect((await failure(second.run("run").manifest())).code).toBe("forbidden");
    expect((await failure((await setUp(vault)).reader.run("run").manifest())).code).toBe("not_found");
  });

  test("it needs no field", async () => {
    const writer = await (await vault.tenant()).service("writer");
    await writer.upload("x", META);
    const { status, body } = await writer.put("/v1/runs/run/manifest", {});
    expect([status, body.outcome]).toEqual([201, "unknown"]);
  });

  test("it cannot carry content, or name what is not the run's", async () => {
    const { writer } = await setUp(vault);
    await writer.put("x", META);
    const elsewhere = await writer.put("y", { ...META, run_id: "other" });
    const cases: [string, object][] = [
      ["versions.prompt", { versions: { prompt: "You are a helpful assistant" } }],
      ["versions.agent", { versions: { agent: "someone@example.com" } }],
      ["versions.tools", { versions: { tools: { "two words": "1" } } }],
      ["failure.reason_code", { failure: { stage: "s", reason_code: "x".repeat(129) } }],
      ["usage.tokens", { usage: { tokens: "many" } }],
      ["notes", { notes: "anything" }],
      ["ended_at", { started_at: "2027-01-02T00:00:00Z", ended_at: "2027-01-01T00:00:00Z" }],
      ["artifacts.0", { artifacts: [elsewhere.uri] }],
      ["final_state_hash", { final_state_hash: elsewhere.hash }],
      ["run_id", { run_id: "other" }],
    ];
    for (const [field, ending] of cases) {
      const error = await failure(writer.run("run").seal(ending as Ending));
      expect([error.code, error.message]).toEqual(["invalid", expect.stringContaining(field)]);
    }
  });

  test("it outlives its run's erasure, but an erased run cannot be sealed", async () => {
    const { writer, person } = await setUp(vault);
    const privacy = await person("privacy");
    await Promise.all(["run", "other"].map((run_id) => writer.put("x", { ...META, run_id })));
    const manifest = await writer.run("run").seal();
    for (const run_id of ["run", "other"]) await privacy.erasures.request({ run_id, reason: "asked to" });
    expect(await privacy.run("run").manifest()).toEqual(manifest);
    expect((await failure(writer.run("other").seal())).code).toBe("fenced");
  });

  test("comparing two shows which versions differ", () => {
    const left = { versions: { model: "a", prompt: "p", tools: { search: "1", constructor: "1" } } };
    const right = { versions: { model: "b", prompt: "p", reranker: "r", tools: { search: "1" } } };
    expect(compareManifests(left, right)).toEqual([
      { name: "model", left: "a", right: "b" },
      { name: "reranker", left: null, right: "r" },
      { name: "tools.constructor", left: "1", right: null },
    ]);
  });
});

describe("checkpoints and run tokens", () => {
  test("resume gives the last checkpoint as it was saved, and is audited", async () => {
    const { writer, connect, person } = await setUp(vault);
    const run = writer.run("run");
    expect(await run.resume()).toBeUndefined();
    for (const state of [{ step: 1 }, "text", new Uint8Array([1, 2]), null]) {
      void run.checkpoint({ stale: true });
      await run.checkpoint(state);
      expect(await connect().run("run").resume()).toEqual(state);
    }
    await vault.work();
    const reads = (await person("auditor")).audit.events({ action: "artifact.read", outcome: "allowed" });
    expect(await reads.all()).toHaveLength(4);
  });

  test("resume never falls back to an older checkpoint, and needs the role", async () => {
    const { tenant, writer, connect, person } = await setUp(vault);
    const run = writer.run("run");
    await run.checkpoint(1);
    const { artifact_id } = await run.checkpoint(2);
    await (await person("privacy")).erasures.request({ artifact_id, reason: "asked to" });
    expect((await failure(run.resume())).code).toBe("erased");

    const plain = connect({ token: (await tenant.service("writer")).token }).run("other");
    await plain.checkpoint(1);
    expect((await failure(plain.resume())).code).toBe("forbidden");
  });

  test("a run token works in its run only", async () => {
    const { writer, connect } = await setUp(vault);
    const sandbox = connect({ token: (await writer.run("run").token({ ttl_seconds: 60 })).token });
    await writer.put("x", { ...META, run_id: "other" });
    const outside = failure(sandbox.put("x", { ...META, run_id: "other" }));
    await sandbox.run("run").checkpoint({ step: 1 });
    expect((await outside).code).toBe("forbidden");
    expect(await sandbox.run("run").resume()).toEqual({ step: 1 });
    expect((await sandbox.run("run").seal()).artifacts).toHaveLength(1);
    expect((await failure(sandbox.run("other").seal())).code).toBe("forbidden");
  });
});
