import { sql } from "kysely";
import { expect, test, vi } from "vitest";
import { readLog } from "../../src/audit/entries.ts";
import { record } from "../../src/audit/record.ts";
import { useVault } from "../support/vault.ts";
import { auditorAt, upTo, writes } from "./auditor.ts";

// These need transactions that run side by side, which the embedded database does not have.
const vault = useVault({ background: true });

test("replicas seal every upload into one log within 5 s, unasked", async () => {
  const t = await vault.tenant();
  const writer = await t.service("writer");
  const writers = [writer, writer.at((await vault.replica()).url)];
  const ids: string[] = [];
  await Promise.all(
    upTo(8).map(async (lane) => {
      for (const _ of upTo(25)) ids.push(await writers[lane % 2]!.store("content"));
    }),
  );
  await vi.waitFor(
    async () => expect((await readLog(vault.parts.db, t.name)).sealed).toBeGreaterThan(ids.length),
    5000,
  );

  const { lines } = await auditorAt(vault, (await t.service("auditor")).token).verified();
  expect(lines.flatMap((line) => JSON.parse(line).artifact_ids ?? []).sort()).toEqual(ids.sort());
});

test("an event that commits after later ones were read is not skipped", async () => {
  const t = await vault.tenant();
  const audit = auditorAt(vault, (await t.service("auditor")).token);
  const actor = { tenant: t.name, id: "agent" };
  const before = await vault.parts.db.transaction().execute(async (slow) => {
    await record(slow, actor, ...writes(1, 100));
    await record(vault.parts.db, actor, ...writes(100));
    return audit.json<{ items: unknown[]; next_cursor: string }>("events", { run_id: "numbered", follow: true });
  });
  expect(before.items).toHaveLength(100);
  expect(await audit.events({ run_id: "numbered", cursor: before.next_cursor })).toMatchObject([{ count: 100 }]);
  await audit.verified();
});

test("when audit inserts hang, a read fails in bounded time, with no content", async () => {
  const t = await vault.tenant();
  const id = await (await t.service("writer")).store("secret");
  const reader = await t.reader();
  const started = performance.now();
  const answer = await vault.parts.db.transaction().execute(async (trx) => {
    await sql`lock table audit_queue in exclusive mode`.execute(trx);
    return reader.read(id);
  });
  expect(performance.now() - started).toBeLessThan(12_000);
  expect(answer.status).toBe(503);
  expect(answer.text).not.toContain("secret");
  expect((await reader.read(id)).text).toBe("secret");
});
