import { sql } from "kysely";
import { StrongroomError } from "../contract/errors.ts";
import { allowLongStatements, type Db } from "../db/database.ts";
import type { Draft } from "./draft.ts";
import type { Outcome } from "./plan.ts";
import { findEarlier } from "./repeats.ts";
import type { Writer } from "./writer.ts";

/** A count is a scan, so it is kept for this many times as long as it took, and for a second at least. */
const KEEP_FACTOR = 50;
const KEEP_MS = 1000;

export interface QuotaDeps {
  db: Db;
  connections: Record<string, { quota_bytes?: number }>;
}

/** Bounds the plain size of a tenant's stored artifacts. A tenant without a quota costs one look-up. */
export interface Quota {
  /** Throws unless `bytes` of this upload would fit. It lets a long upload fail early, and reserves nothing. */
  check(draft: Draft, bytes: number): Promise<void> | undefined;
  /** The same writer, which refuses each upload that does not fit. */
  guard(writer: Writer): Writer;
}

/** What this replica writes counts at once. Other replicas' writes, erasures and expiry show at the next count. */
interface Usage {
  stored: number;
  pending: number;
  /** All that this replica has stored, ever. */
  written: number;
  staleAt: number;
  counting?: Promise<void>;
}

export function createQuota({ db, connections }: QuotaDeps): Quota {
  const usages = new Map<string, Usage>();

  async function count(tenant: string, usage: Usage): Promise<void> {
    const [since, writtenBefore] = [performance.now(), usage.written];
    // What commits during the scan may count twice until the next one, and is never missed.
    usage.stored = (await storedBytes(db, tenant)) + usage.written - writtenBefore;
    usage.staleAt = performance.now() + Math.max(KEEP_MS, (performance.now() - since) * KEEP_FACTOR);
  }

  async function usageOf(tenant: string, wanted: number, limit: number): Promise<Usage> {
    const usage = usages.get(tenant) ?? { stored: 0, pending: 0, written: 0, staleAt: 0 };
    usages.set(tenant, usage);
    if (performance.now() < usage.staleAt) return usage;
    usage.counting ??= count(tenant, usage).finally(() => {
      usage.counting = undefined;
    });
    // An upload waits only for the first count, or if the last one would refuse it.
    if (usage.staleAt === 0 || !fits(usage, wanted, limit)) await usage.counting;
    else usage.counting.catch(() => {});
    return usage;
  }

  async function write(
    writer: Writer,
    limit: number,
    ...[tenant, uploads]: Parameters<Writer["write"]>
  ): Promise<Outcome[]> {
    const usage = await usageOf(tenant, sizeOf(uploads), limit);
    // A repeat stores nothing, so it gets its answer however full the tenant is.
    const earlier = await findEarlier(db, fits(usage, sizeOf(uploads), limit) ? [] : uploads.map(({ draft }) => draft));
    const fitting = new Set<(typeof uploads)[number]>();
    const repeats = new Set(uploads.filter(({ draft }) => earlier.has(draft.idempotency)));
    for (const upload of uploads) {
      if (repeats.has(upload) || !fits(usage, upload.size, limit)) continue;
      usage.pending += upload.size;
      fitting.add(upload);
    }
    try {
      const passes = (upload: (typeof uploads)[number]): boolean => fitting.has(upload) || repeats.has(upload);
      const outcomes = (await writer.write(tenant, uploads.filter(passes))).values();
      return uploads.map((upload) => {
        const outcome = passes(upload) ? (outcomes.next().value as Outcome) : exceeded(limit);
        const added = outcome instanceof StrongroomError || repeats.has(upload) ? 0 : upload.size;
        usage.stored += added;
        usage.written += added;
        return outcome;
      });
    } finally {
      usage.pending -= sizeOf([...fitting]);
    }
  }

  return {
    check(draft, bytes) {
      const limit = connections[draft.tenant]?.quota_bytes;
      if (limit === undefined) return undefined;
      return usageOf(draft.tenant, bytes, limit).then(async (usage) => {
        if (fits(usage, bytes, limit)) return;
        const earlier = (await findEarlier(db, [draft])).get(draft.idempotency);
        if (!earlier || bytes > earlier.size) throw exceeded(limit);
      });
    },
    guard: (writer) => ({
      ...writer,
      write(tenant, uploads) {
        const limit = connections[tenant]?.quota_bytes;
        return limit === undefined ? writer.write(tenant, uploads) : write(writer, limit, tenant, uploads);
      },
    }),
  };
}

function fits({ stored, pending }: Usage, bytes: number, limit: number): boolean {
  return stored + pending + bytes <= limit;
}

function sizeOf(uploads: { size: number }[]): number {
  return uploads.reduce((sum, { size }) => sum + size, 0);
}

function exceeded(limit: number): StrongroomError {
  const fix = "Erase artifacts, let them expire, or ask the operator to raise quota_bytes.";
  return new StrongroomError("quota_exceeded", `This would pass the tenant's quota of ${limit} bytes. ${fix}`, {
    limit,
  });
}

function storedBytes(db: Db, tenant: string): Promise<number> {
  return db.transaction().execute(async (trx) => {
    await allowLongStatements(trx);
    const { bytes } = await trx
      .selectFrom("artifacts")
      .select(sql<number>`coalesce(sum(size), 0)::bigint`.as("bytes"))
      .where("tenant", "=", tenant)
      .where("wrapped_key", "is not", null)
      .executeTakeFirstOrThrow();
    return bytes;
  });
}
