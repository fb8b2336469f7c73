import pMap from "p-map";
import type { Logger } from "pino";
import { Histogram, type Registry } from "prom-client";
import { StrongroomError } from "../contract/errors.ts";
import { MIB } from "../contract/limits.ts";
import type { ObjectStore } from "../objects/store.ts";
import { type Budget, createBudget } from "./budget.ts";
import { commitAtOnce, commitInTurn } from "./commit.ts";
import { createGrouper, type Grouper } from "./group.ts";
import { COMMIT_WITHIN_MS, PACK_BYTES, packKey } from "./layout.ts";
import { type Loose, packAll } from "./pack.ts";
import type { Entry, Outcome, PlanDeps } from "./plan.ts";

export interface WriterDeps extends PlanDeps {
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
const GROUPS_IN_FLIGHT = 4;
const GROUP_ROWS = 1000;
const PATIENCE_MS = 25;
const PUTS_AT_ONCE = 8;

type Submission = (Loose | Entry)[];
/** A submission that its group left out gets no outcomes. */
type Lane = Grouper<Submission, Outcome[]>;

/** Group commit: uploads that arrive while a write is in flight share the next one's PUT and transaction. */
export function createWriter(deps: WriterDeps): Writer {
  const packFill = new Histogram({
    name: "strongroom_pack_artifacts",
    help: "Artifacts committed for each pack written.",
    buckets: [1, 3, 10, 30, 100, 300, 1000],
    registers: [deps.metrics],
  });

  async function writeGroup(commit: typeof commitAtOnce, submissions: Submission[]): Promise<Outcome[][]> {
    const { packs, entries } = await packAll(submissions.flat().filter(isLoose), deps.log);
    const packed = entries.values();
    const placed = submissions.map((items) =>
      items.map((item) => (isLoose(item) ? (packed.next().value as Entry) : item)),
    );
    const deadline = performance.now() + COMMIT_WITHIN_MS;
    const puts = pMap(packs, (pack) => deps.objects.put(packKey(pack.id), pack.pieces), { concurrency: PUTS_AT_ONCE });
    // It is awaited before the commit. Until then its failure must not count as unhandled.
    puts.catch(() => {});
    // If this throws, the commit may still have happened. So nothing is deleted: the sweep decides later.
    const { outcomes, stored } = await commit(deps, placed.flat(), async () => {
      await puts;
      if (performance.now() > deadline) throw new StrongroomError("unavailable", "Storing took too long. Try again.");
    });
    const named = new Set(stored.map(({ row }) => row.object_id));
    for (const { id } of packs) {
      if (named.has(id)) packFill.observe(stored.length / named.size);
      else await deps.objects.delete(packKey(id)).catch((err) => deps.log.warn({ err }, "a pack is left to the sweep"));
    }
    return placed.map((entries) => entries.flatMap((entry) => outcomes.get(entry) ?? []));
  }

  const laneOf = (commit: typeof commitAtOnce, mostInFlight: number): Lane =>
    createGrouper({ mostInFlight, patienceMs: PATIENCE_MS, weigh, run: (group) => writeGroup(commit, group) });
  const common = laneOf(commitAtOnce, GROUPS_IN_FLIGHT);
  // A tenant waits for its lock in a lane of its own, where it holds up no other.
  const ownLanes = new Map<string, Lane>();

  return {
    budget: createBudget(BYTES_IN_FLIGHT),

    async write(tenant, uploads) {
      if (uploads.length === 0) return [];
      const outcomes = uploads.every(isLoose) ? await common(uploads) : [];
      if (outcomes.length > 0) return outcomes;
      const own = ownLanes.get(tenant) ?? laneOf(commitInTurn, 1);
      ownLanes.set(tenant, own);
      return own(uploads);
    },
  };
}

function isLoose(item: Loose | Entry): item is Loose {
  return "chunks" in item;
}

/** A full group has a pack's worth of bytes, or its limit of rows. */
function weigh(items: Submission): number {
  const bytes = items.reduce((sum, item) => sum + (isLoose(item) ? item.size : 0), 0);
  return Math.max(bytes / PACK_BYTES, items.length / GROUP_ROWS);
}
