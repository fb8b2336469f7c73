import { randomBytes } from "node:crypto";
import type { Worker } from "node:worker_threads";
import type { Logger } from "pino";
import { expect, test, vi } from "vitest";
import type { Draft } from "../../src/content/draft.ts";
import { contextOf } from "../../src/content/envelope.ts";
import { decrypt } from "../../src/crypto/cobblestone.ts";

const FAULTS: Record<string, (thread: Worker) => unknown> = {
  "cannot start": (thread) => thread.emit("error", new Error("no more threads")),
  "ends as it starts": (thread) => thread.terminate(),
  "ends at work": (thread) => thread.once("message", () => thread.terminate()),
};

test.for(Object.entries(FAULTS))("large groups are encrypted although their thread %s", async ([name, fault]) => {
  // A copy of the module, whose pool has no thread yet.
  const copy = `../../src/content/pack.ts?${name.replaceAll(" ", "-")}`;
  const { packAll }: typeof import("../../src/content/pack.ts") = await import(copy);
  const warn = vi.fn();
  const bytes = randomBytes(1024 * 1024);
  const draft = { tenant: "acme", id: "art_1", retentionSeconds: 60 } as Draft;
  async function packAndOpen() {
    const { packs, entries } = await packAll([{ draft, size: bytes.length, chunks: [bytes] }], {
      warn,
    } as unknown as Logger);
    const sealed = Buffer.concat(packs.flatMap((pack) => pack.pieces));
    const opened = entries.map(({ secret }) => decrypt(secret.key, Buffer.from(contextOf(draft)), sealed));
    expect(Buffer.concat(opened).equals(bytes)).toBe(true);
  }

  process.on("worker", fault);
  // More than the threads take at once, so that some wait in the pool's queue.
  await Promise.all(Array.from({ length: 6 }, packAndOpen)).finally(() => process.off("worker", fault));
  expect(warn).toHaveBeenCalled();

  warn.mockClear();
  await packAndOpen();
  expect(warn).not.toHaveBeenCalled();
});
