import { randomBytes } from "node:crypto";
import { createReadStream, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { PassThrough, Readable } from "node:stream";
import { runInNewContext } from "node:vm";
import { context, trace } from "@opentelemetry/api";
import { AsyncLocalStorageContextManager } from "@opentelemetry/context-async-hooks";
import { BasicTracerProvider, InMemorySpanExporter, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-base";
import fc from "fast-check";
import { afterAll, describe, expect, onTestFinished, test } from "vitest";
import { decodeText, encodeText } from "../../src/contract/bytes.ts";
import { fileBlob, type Progress, recordReference, Strongroom, type StrongroomError } from "../../src/sdk/index.ts";
import { scratchFolder, useVault } from "../support/vault.ts";
import { failure, META, setUp } from "./clients.ts";
import { never, startProxy } from "./proxy.ts";

const vault = useVault();
const MIB = 2 ** 20;
const idsOf = (references: { artifact_id: string }[]) => references.map((reference) => reference.artifact_id);
const same = (left: Uint8Array, right: Uint8Array) => Buffer.compare(left, right) === 0;

describe("content", () => {
  test("every size reads back identical, as bytes, a Blob or a stream", async () => {
    const { writer, reader } = await setUp(vault);
    const contents = [0, 1, 16_384, MIB - 1, MIB + 1].map((size) => randomBytes(size));
    for (const bytes of contents) {
      const forms = [bytes, new Blob([bytes]), Readable.from([bytes]), new Blob([bytes]).stream()];
      for (const reference of await Promise.all(forms.map((form) => writer.put(form, META)))) {
        expect(same(await reader.get(reference), bytes)).toBe(true);
      }
    }
  });

  test("a file is sent whole on a retry, is a real Blob to a hook, and is refused once it has changed", async () => {
    const { connect, writer, reader } = await setUp(vault);
    const path = join(scratchFolder(), "result.bin");
    const proxy = await startProxy(vault.url, ({ index }) => (index % 2 === 0 ? "reset" : undefined));
    for (const bytes of [0, 5 * MIB + 1].map((size) => randomBytes(size))) {
      writeFileSync(path, bytes);
      const file = await fileBlob(path, { type: "image/png" });
      expect([file.type, same(Buffer.from(await file.arrayBuffer()), bytes)]).toEqual(["image/png", true]);
      expect(same(await reader.get(await connect({ url: proxy.url }).put(file, META)), bytes)).toBe(true);
    }
    const stale = await fileBlob(path);
    utimesSync(path, 0, 0);
    expect((await failure(writer.put(stale, META))).facts.reason_code).toBe("source_failed");
    expect((await failure(fileBlob(scratchFolder()))).code).toBe("invalid");
  });

  test("30 MiB streams up and down, with progress", async () => {
    const { writer, reader } = await setUp(vault);
    const bytes = randomBytes(30 * MIB);
    const [up, down]: Progress[][] = [[], []];
    const reference = await writer.put(Readable.from([bytes]), META, { onProgress: (step) => up?.push(step) });
    expect(same(await reader.get(reference.uri, { onProgress: (step) => down?.push(step) }), bytes)).toBe(true);
    expect(up?.length).toBeGreaterThan(10);
    expect([up?.at(-1), down?.at(-1)]).toEqual([{ bytes: bytes.length }, { bytes: bytes.length, total: bytes.length }]);
  });

  test("NUL, lone surrogates, a BOM and Korean round-trip, and a bad label fails alone", async () => {
    const { writer, reader } = await setUp(vault);
    const texts = ["a\0b", "half \ud83d pair \udc00", "\ufeff한국어 😀", `${"한".repeat(300_000)}\ud800`];
    const bad = failure(writer.put("x", { ...META, subjects: ["a\ud800"] }));
    const references = await Promise.all(texts.map((text) => writer.put(text, { ...META, subjects: ["김민수"] })));
    expect(await Promise.all(references.map((each) => reader.getText(each)))).toEqual(texts);
    expect(await bad).toMatchObject({ code: "invalid", facts: { field: "subjects.0" } });

    const split = await writer.put(Readable.from(["a\ud83d", "\ude00b"]), META);
    expect(same(await reader.get(split), Buffer.from("a😀b"))).toBe(true);
    const korean = await writer.put(new Blob(["x"]), { run_id: "실행/1?#", kind: "prompt" });
    expect(await reader.run("실행/1?#").artifacts().all()).toMatchObject([korean]);
  });

  test("any string survives encoding", () => {
    const unit = fc.oneof(fc.integer({ min: 0, max: 0xffff }), fc.integer({ min: 0xd7f0, max: 0xe010 }));
    const text = fc.array(unit).map((units) => String.fromCharCode(...units));
    fc.assert(
      fc.property(text, (each) => decodeText(encodeText(each)) === each),
      { seed: 6, numRuns: 500 },
    );
  });

  test("changing the input after the call changes nothing", async () => {
    const { connect, reader } = await setUp(vault);
    for (const writer of [connect(), connect({ redact: async (content) => (await null) ?? content })]) {
      const [value, small, large, meta] = [{ turns: ["hi"] }, Buffer.from("abc"), Buffer.alloc(MIB, 1), { ...META }];
      const puts = Promise.all([writer.put(value, meta), writer.put(small, meta), writer.put(large, meta)]);
      value.turns.push("later");
      small.fill(0);
      large.fill(0);
      meta.kind = "other";
      const [json, bytes, big] = await puts;
      expect(await reader.getJson(json)).toEqual({ turns: ["hi"] });
      expect(await reader.artifacts.get(json)).toMatchObject({ kind: "prompt", content_type: "application/json" });
      expect(await reader.getText(bytes)).toBe("abc");
      expect(same(await reader.get(big), Buffer.alloc(MIB, 1))).toBe(true);
    }
  });

  test("what JSON would lose is refused, on the promise", async () => {
    const { writer, idsIn } = await setUp(vault);
    const cyclic: Record<string, unknown> = {};
    cyclic.self = cyclic;
    const values = [undefined, 1n, cyclic, new Map([[1, 2]]), new Error("x"), Promise.resolve(1), () => 1];
    for (const value of values) expect((await failure(writer.put(value as never, META))).code).toBe("invalid");
    expect((await failure(writer.put("x", undefined as never))).facts.field).toBe("run_id");
    expect(await idsIn("run")).toEqual([]);
  });

  test("a source that fails stores nothing, even while it waits in the queue", async () => {
    const { writer, idsIn } = await setUp(vault);
    async function* breaks() {
      for (let count = 0; count < 6; count++) yield Buffer.alloc(MIB);
      throw new Error("disk");
    }
    const puts = [writer.put(breaks(), META), writer.put(createReadStream("no-such-file"), META)];
    for (const put of puts) expect((await failure(put)).facts.reason_code).toBe("source_failed");
    expect(await idsIn("run")).toEqual([]);
  });
});

describe("the queue", () => {
  test("1,000 small puts share a request", async () => {
    const { connect, idsIn } = await setUp(vault);
    const proxy = await startProxy(vault.url);
    const writer = connect({ url: proxy.url });
    const references = await Promise.all(Array.from({ length: 1000 }, (_, n) => writer.put(`${n}`.padEnd(200), META)));
    expect(proxy.seen).toHaveLength(1);
    expect(await idsIn("run")).toEqual(idsOf(references));
  });

  test("a run's puts commit in order, whatever their size, hook or retries", async () => {
    const { connect, idsIn } = await setUp(vault);
    const proxy = await startProxy(vault.url, ({ index }) =>
      index === 0 || index === 3 ? { status: 502 } : undefined,
    );
    let delay = 12;
    const redact = (content: string) => new Promise<string>((resolve) => setTimeout(resolve, delay--, content));
    const writer = connect({ url: proxy.url, redact });
    const contents = ["a", Buffer.alloc(2 * MIB), "b", Readable.from(["c"]), "d", "e"];
    const references = await Promise.all(contents.map((content) => writer.put(content, META)));
    expect(await idsIn("run")).toEqual(idsOf(references));
  });

  test("an item that is always refused is reported, and blocks nothing", async () => {
    const { writer, idsIn } = await setUp(vault);
    const refused = failure(writer.put("x", { ...META, derived_from: ["art_missing"] }));
    const references = await Promise.all(["a", "b"].map((text) => writer.put(text, META)));
    expect(await refused).toMatchObject({ code: "not_found", facts: { status: 404, field: "derived_from" } });
    expect(await idsIn("run")).toEqual(idsOf(references));
  });

  test.each([403, 413, 500])("so is one for which a proxy answers %i to the whole batch", async (status) => {
    const { connect, idsIn } = await setUp(vault);
    const proxy = await startProxy(vault.url, ({ body }) => (body.includes("POISON") ? { status, body } : undefined));
    const writer = connect({ url: proxy.url, retryForMs: 100 });
    const refused = failure(writer.put("POISON", META));
    const references = await Promise.all(Array.from({ length: 7 }, (_, n) => writer.put(`${n}`, META)));
    expect((await refused).facts.status).toBe(status);
    expect((await refused).message).not.toContain("POISON");
    expect(await idsIn("run")).toEqual(idsOf(references));
  });

  test("a stalled stream holds up only its own run, until it is aborted", async () => {
    const { writer, idsIn } = await setUp(vault);
    async function* stalls() {
      yield Buffer.alloc(5 * MIB);
      yield "more";
      await never();
    }
    const controller = new AbortController();
    const stalled = failure(writer.put(ReadableStream.from(stalls()), META, { signal: controller.signal }));
    const behind = writer.put("behind", META);
    await writer.put("elsewhere", { ...META, run_id: "other" });
    controller.abort();
    expect((await stalled).code).toBe("aborted");
    expect(idsOf([await behind])).toEqual(await idsIn("run"));
  });

  test("many slow streams do not hold up another run's large put", async () => {
    const { writer } = await setUp(vault);
    const streams = Array.from({ length: 16 }, () => new PassThrough());
    const slow = streams.map((stream, n) => writer.put(stream, { ...META, run_id: `slow-${n}` }));
    const large = writer.put(Buffer.alloc(MIB), META, { signal: AbortSignal.timeout(15_000) });
    expect(await large).toMatchObject({ size: MIB });
    for (const stream of streams) stream.end("tokens");
    expect((await Promise.all(slow)).map(({ size }) => size)).toEqual(Array(16).fill(6));
  });

  test("a seal that waits for a stalled put ends with its signal", async () => {
    const { writer } = await setUp(vault);
    const [run, stream] = [writer.run("run"), new PassThrough()];
    const stalled = run.put(stream, { kind: "response" });
    const ended = setTimeout(() => stream.end(), 5000);
    for (const call of [
      run.seal({}, { signal: AbortSignal.timeout(20) }),
      run.resume({ signal: AbortSignal.abort() }),
    ].map(failure)) {
      expect([(await call).code, stream.writableEnded]).toEqual(["aborted", false]);
    }
    clearTimeout(ended);
    stream.end();
    await stalled;
  });

  test("an abort takes one put out of the queue, and one signal serves many", async () => {
    const { writer, idsIn } = await setUp(vault);
    const controller = new AbortController();
    const dropped = Array.from({ length: 50 }, () => failure(writer.put("x", META, { signal: controller.signal })));
    const kept = writer.put("kept", META);
    controller.abort("enough");
    for (const error of await Promise.all(dropped)) expect(error).toMatchObject({ code: "aborted", cause: "enough" });
    expect(idsOf([await kept])).toEqual(await idsIn("run"));
  });

  test("memory is bounded: a full queue refuses, and ready() waits for room", async () => {
    const { connect, idsIn } = await setUp(vault);
    const writer = connect({ maxQueuedBytes: 100_000 });
    const flood = await Promise.allSettled(Array.from({ length: 20 }, () => writer.put("x".repeat(20_000), META)));
    expect(flood.filter(({ status }) => status === "fulfilled")).toHaveLength(4);
    expect(flood.at(-1)).toMatchObject({ reason: { code: "unavailable", facts: { reason_code: "queue_full" } } });

    for (let count = 0; count < 10; count++) {
      await writer.ready();
      void writer.put("x".repeat(20_000), { ...META, run_id: "other" });
    }
    await writer.flush();
    expect(await idsIn("other")).toHaveLength(10);
  });

  test("what is kept of a stream counts against that bound, until it is stored", async () => {
    const writer = (await setUp(vault)).connect({ maxQueuedBytes: 100_000 });
    async function* tokens() {
      yield "x".repeat(100_000);
      yield (await failure(writer.put("x", { ...META, run_id: "other" }))).facts.reason_code;
    }
    expect((await writer.put(tokens(), META)).size).toBe(100_000 + "queue_full".length);
    await writer.ready();
  });

  test("disposal flushes, and only a failure that nothing awaits goes to onError", async () => {
    const { connect, idsIn } = await setUp(vault);
    const unheard: StrongroomError[] = [];
    const writer = connect({ onError: (error) => unheard.push(error) });
    void writer.put("stored", META);
    void writer.put("x", { ...META, kind: "Not A Slug" });
    await failure(writer.put("x", { ...META, ttl_seconds: -1 }));
    await writer[Symbol.asyncDispose]();
    expect(await idsIn("run")).toHaveLength(1);
    expect(unheard).toMatchObject([{ facts: { field: "kind" } }]);
  });
});

describe("retries", () => {
  test("a lost answer doubles nothing", async () => {
    const { connect, idsIn } = await setUp(vault);
    const proxy = await startProxy(vault.url, async ({ index, forward }) => {
      const answer = await forward();
      return index % 2 === 0 ? "reset" : answer;
    });
    const writer = connect({ url: proxy.url });
    const contents = ["small", Buffer.alloc(MIB), new Blob(["blob"]), Readable.from(["short ", "stream"])];
    const references = await Promise.all(contents.map((content) => writer.put(content, META)));
    expect(await idsIn("run")).toEqual(idsOf(references));
    expect(references.map(({ size }) => size)).toEqual([5, MIB, 4, 12]);
  });

  test("a server restart loses and doubles nothing", async () => {
    const { writer, idsIn } = await setUp(vault);
    const puts = [writer.put("before", META)];
    const timer = setInterval(() => puts.push(writer.put("during", META)), 5);
    await vault.restart({ STRONGROOM_PORT: new URL(vault.url).port }).finally(() => clearInterval(timer));
    expect(idsOf(await Promise.all(puts))).toEqual(await idsIn("run"));
  });

  test("a long stream that breaks off is not sent again", async () => {
    const { connect } = await setUp(vault);
    const proxy = await startProxy(vault.url, () => "reset");
    const stream = Readable.from([Buffer.alloc(5 * MIB), Buffer.alloc(1)]);
    expect((await failure(connect({ url: proxy.url }).put(stream, META))).facts.reason_code).toBe("stream_spent");
    expect(proxy.seen).toHaveLength(1);
  });

  test("a silent server is timed out and tried again", async () => {
    const { connect } = await setUp(vault);
    const proxy = await startProxy(vault.url, ({ index }) => (index === 0 ? never() : undefined));
    expect(await connect({ url: proxy.url, timeoutMs: 200 }).put("x", META)).toMatchObject({ size: 1 });
  });

  test("the whole queue gives up after one period, and Retry-After past it is not waited for", async () => {
    const { connect } = await setUp(vault);
    const down = await startProxy(vault.url, () => ({ status: 503 }));
    const writer = connect({ url: down.url, retryForMs: 200 });
    const errors = await Promise.all(Array.from({ length: 5 }, () => failure(writer.put(new Blob(["x"]), META))));
    expect(errors.map(({ code }) => code)).toEqual(Array(5).fill("unavailable"));
    expect(down.seen.length).toBeLessThan(10);

    const busy = await startProxy(vault.url, () => ({ status: 429, headers: { "retry-after": "3600" } }));
    const error = await failure(connect({ url: busy.url }).put("x", META));
    expect([error.code, error.facts.retry_after_seconds, busy.seen.length]).toEqual(["rate_limited", 3600, 1]);
  });

  test("a refusal is not retried, however large the put", async () => {
    const { connect } = await setUp(vault);
    const stranger = connect({ token: "unknown" });
    for (const content of ["x", Buffer.alloc(20 * MIB)]) {
      expect((await failure(stranger.put(content, META))).code).toBe("unauthenticated");
    }
  });

  test("a client without a token is told where to give one", async () => {
    const anonymous = new Strongroom({ url: vault.url, token: "" });
    expect((await failure(anonymous.put("x", META))).message).toContain("STRONGROOM_TOKEN");
  });

  test.each([
    { status: 200, body: "<html>" },
    { status: 200, body: '{"results":[{}]}' },
    { status: 307, headers: { location: "/elsewhere" } },
  ])("another server's answer is never taken for a reference: %j", async (answer) => {
    const proxy = await startProxy(vault.url, () => answer);
    expect((await failure(new Strongroom({ url: proxy.url, token: "t" }).put("x", META))).code).toBe("misconfigured");
  });
});

describe("redaction and traces", () => {
  const exporter = new InMemorySpanExporter();
  const tracer = new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }).getTracer("agent");
  context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable());
  afterAll(() => context.disable());

  test("the hook runs before anything leaves, on a copy, and fails closed", async () => {
    const { connect, reader } = await setUp(vault);
    const proxy = await startProxy(vault.url);
    const writer = connect({
      url: proxy.url,
      redact(content: object, { kind }) {
        if (kind === "throws") throw new Error(String(content));
        return kind === "forgets" ? (undefined as never) : Object.assign(content, { card: "[removed]" });
      },
    });
    const order = { card: "SECRET" };
    expect(await reader.getJson(await writer.put(order, META))).toEqual({ card: "[removed]" });
    expect(order.card).toBe("SECRET");
    for (const kind of ["throws", "forgets"]) {
      const error = await failure(writer.put("SECRET", { ...META, kind }));
      expect([error.facts.reason_code, error.stack?.includes("SECRET")]).toEqual(["redaction_failed", false]);
    }
    expect(proxy.seen.map(({ body }) => body.includes("SECRET"))).toEqual([false]);
  });

  test("a hook's promise is awaited, whichever library or realm made it", async () => {
    const { connect, reader } = await setUp(vault);
    const writer = connect({ redact: () => runInNewContext('({ then: (resolve) => resolve("[removed]") })') });
    expect(await reader.getText(await writer.put("SECRET", META))).toBe("[removed]");
  });

  test("a stream that fails while the hook is at work fails its put, and not the process", async () => {
    const { connect } = await setUp(vault);
    const writer = connect({
      redact: (stream: Readable) => new Promise((resolve) => stream.on("close", () => resolve(stream))),
    });
    expect((await failure(writer.put(createReadStream("no-such-file"), META))).facts.reason_code).toBe("source_failed");
  });

  test("a put takes the active span's ids, and the span gets the reference and no content", async () => {
    const { writer, reader } = await setUp(vault);
    const [reference, detached, foreign] = await tracer.startActiveSpan("chat", async (span) => {
      onTestFinished(() => exporter.reset());
      const stored = recordReference(await writer.put("SECRET", META));
      span.recordException(await failure(writer.put("SECRET", { ...META, kind: "Bad" })));
      const others = [writer.put("x", META, { span: null }), writer.put("x", { ...META, trace_id: "other" })] as const;
      span.end();
      return Promise.all([stored, ...others]);
    });
    const [span] = exporter.getFinishedSpans();
    const { traceId, spanId } = span?.spanContext() ?? {};
    expect(await reader.artifacts.get(reference)).toMatchObject({ trace_id: traceId, span_id: spanId });
    expect(await reader.artifacts.get(detached)).not.toHaveProperty("trace_id");
    expect(await reader.artifacts.get(foreign)).not.toHaveProperty("span_id");
    const { artifact_id: id, ...rest } = reference;
    const attributes = Object.entries({ id, ...rest }).map(([name, value]) => [`artifact.${name}`, value]);
    expect(span?.attributes).toEqual(Object.fromEntries(attributes));
    expect(JSON.stringify([span?.events, span?.status])).not.toContain("SECRET");
  });

  test("a put that takes no span lends its run's manifest no trace", async () => {
    const run = (await setUp(vault)).writer.run("run");
    await tracer.startActiveSpan("chat", () => run.put("x", META, { span: null }));
    expect(await run.seal()).not.toHaveProperty("trace_id");
  });

  test("a tracer that is switched off lends no ids", async () => {
    const { writer, reader } = await setUp(vault);
    const reference = await trace.getTracer("off").startActiveSpan("chat", () => writer.put("x", META));
    expect(await reader.artifacts.get(reference)).not.toHaveProperty("trace_id");
  });
});

test.each([{ url: "localhost:8420" }, { url: "http://a:b@127.0.0.1" }, { token: "a\nb" }, { retryForMs: Number.NaN }])(
  "a bad option is named at once: %j",
  (options) => expect(() => new Strongroom(options)).toThrow(new RegExp(`^${Object.keys(options)[0]}: must`)),
);
