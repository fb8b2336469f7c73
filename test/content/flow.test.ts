import fc from "fast-check";
import { afterEach, expect, test, vi } from "vitest";
import { createBudget } from "../../src/content/budget.ts";
import { createGrouper } from "../../src/content/group.ts";
import { ArtifactMeta } from "../../src/contract/artifacts.ts";
import { StrongroomError } from "../../src/contract/errors.ts";
import { parse } from "../../src/contract/parse.ts";
import { parseJson } from "../../src/http/body.ts";

afterEach(() => vi.useRealTimers());

test("past the budget an upload waits for room, and then gets 503", async () => {
  vi.useFakeTimers();
  const budget = createBudget(100);
  const [first, second, third] = [budget.open("a"), budget.open("a"), budget.open("a")];
  expect(first.grow(70)).toBeUndefined();
  const waiting = second.grow(70);
  const refused = expect(third.grow(70)).rejects.toMatchObject({ code: "unavailable" });
  expect(budget.open("b").grow(20)).toBeUndefined();
  first.close();
  await waiting;
  expect(budget.used()).toBe(90);
  await vi.advanceTimersByTimeAsync(10_000);
  await refused;
});

test("calls that arrive during a flight form the next group", async () => {
  const groups: number[][] = [];
  let land = () => {};
  const submit = createGrouper<number, number>({
    mostInFlight: 1,
    patienceMs: 0,
    weigh: () => 0.25,
    async run(items) {
      if (groups.push(items) === 1) await new Promise<void>((resolve) => (land = resolve));
      return items.map((item) => item * 2);
    },
  });
  const lone = submit(1);
  await expect.poll(() => groups).toEqual([[1]]);
  const rest = [2, 3, 4, 5, 6].map(submit);
  land();
  expect(await Promise.all([lone, ...rest])).toEqual([2, 4, 6, 8, 10, 12]);
  expect(groups).toEqual([[1], [2, 3, 4, 5], [6]]);
});

test("any meta is refused as invalid, or keeps its labels through UTF-8", () => {
  const text = fc.oneof(fc.string({ unit: "binary" }), fc.constantFrom("run", "\ud800", "a\0", "e\u0301", " a"));
  const meta = fc.record(
    { run_id: text, kind: fc.constant("prompt"), subjects: fc.array(text), idempotency_key: fc.jsonValue() },
    { requiredKeys: ["run_id", "kind"] },
  );
  const header = fc.oneof(
    fc.uint8Array(),
    meta.map((value) => Buffer.from(JSON.stringify(value))),
  );
  let accepted = 0;
  const property = fc.property(header, (bytes) => {
    try {
      const { run_id } = parse(ArtifactMeta, parseJson(bytes, "meta"), "meta");
      accepted++;
      return (
        Buffer.from(run_id).toString() === JSON.parse(Buffer.from(bytes).toString()).run_id && !run_id.includes("\0")
      );
    } catch (error) {
      return error instanceof StrongroomError && error.code === "invalid";
    }
  });
  fc.assert(property, { seed: 3, numRuns: 3000 });
  expect(accepted).toBeGreaterThan(50);
});
