import pMap from "p-map";
import type { Logger } from "pino";
import { Histogram, type Registry } from "prom-client";
import { MIB } from "../contract/limits.ts";
import { waitForTenant } from "../db/locks.ts";
import type { ObjectStore } from "../objects/store.ts";
import { type Budget, createBudget } from "./budget.ts";
import { type CommitDeps, commit, type Entry, type Outcome } from "./commit.ts";
import { createGrouper, type Grouper } from "./group.ts";
import { COMMIT_WITHIN_MS, packKey } from "./layout.ts";
import { createPacker, type Loose, type Sealed, seal } from "./pack.ts";

export interface WriterDeps extends CommitDeps {
  objects: ObjectStore;
  log: Logger;
  metrics: Registry;
}

export interface Writer {
  budget: Budget;
  /** Stores one request's uploads, in order and in one transaction. An `Entry` is a series that is in the bucket. */
  write(tenant: string, uploads: (Loose | Entry)[]): Promise<Outcome[]>;
}

const BYTES_IN_FLIGHT = 96 * MIB;
const PUTS_AT_ONCE = 8;

type Submission = (Sealed | Entry)[];

/** Group commit: uploads that arrive while a write is in flight share the next one's PUT and transaction. */
export function createWriter(deps: WriterDeps): Writer {
  const packFill = new Histogram({
    name: "strongroom_pack_artifacts",
    help: "Artifacts committed for each pack written.",
    buckets: [1, 3, 10, 30, 100, 300, 1000],
    registers: [deps.metrics],
  });
  const submit: Grouper<Submission, Outcome[] | undefined> = createGrouper({
    mostInFlight: 4,
    patienceMs: 25,
    // A full group is about a pack's worth of bytes, or a thousand rows.
    weigh: (items) => items.reduce((sum, item) => sum + 1 / 1000 + ("pieces" in item ? item.length : 0) / (4 * MIB), 0),
    run: writeGroup,
  });
  const lockedTenants = new Map<string, Promise<void>>();

  async function writeGroup(submissions: Submission[]): Promise<(Outcome[] | undefined)[]> {
    const { packs, place } = createPacker();
    const placed = submissions.map((items) => items.map((item) => ("pieces" in item ? place(item) : item)));
    const entries = placed.flat();
    const deadline = performance.now() + COMMIT_WITHIN_MS;
    await pMap(packs, (pack) => deps.objects.put(packKey(pack.id), pack.pieces), { concurrency: PUTS_AT_ONCE });
    // If this throws, the commit may still have happened. So nothing is deleted: the sweep decides later.
    const { outcomes, named } = await commit(deps, entries, deadline);
    for (const { id } of packs) {
      if (named.has(id)) packFill.observe(entries.length / packs.length);
      else
        await deps.objects.delete(packKey(id)).catch((err) => deps.log.warn({ err }, "an unused pack stays for now"));
    }
    return placed.map((own) =>
      outcomes.has(own[0] as Entry) ? own.map((e) => outcomes.get(e) as Outcome) : undefined,
    );
  }

  return {
    budget: createBudget(BYTES_IN_FLIGHT),

    async write(tenant, uploads) {
      while (uploads.length > 0) {
        if (lockedTenants.size) await lockedTenants.get(tenant);
        const outcomes = await submit(uploads.map((upload) => ("body" in upload ? seal(upload) : upload)));
        if (outcomes) return outcomes;
        if (lockedTenants.has(tenant)) continue;
        lockedTenants.set(
          tenant,
          waitForTenant(deps.db, tenant).finally(() => lockedTenants.delete(tenant)),
        );
      }
      return [];
    },
  };
}
