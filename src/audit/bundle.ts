import type { BundleQuery, EvidenceBundle } from "../contract/audit.ts";
import { StrongroomError } from "../contract/errors.ts";
import { ACTIONS, type LogEvent } from "../contract/events.ts";
import { MIB } from "../contract/limits.ts";
import type { Db } from "../db/database.ts";
import { BUNDLE_FORMAT, bundleRoot } from "../proofs/bundle.ts";
import { readLog } from "./entries.ts";
import { placeEvents } from "./queue.ts";
import { type Actor, record } from "./record.ts";
import { type SealDeps, sealNow } from "./seal.ts";
import { type Found, search } from "./search.ts";
import type { LogRow } from "./tables.ts";
import type { Selection } from "./terms.ts";
import { encodeHashes, openTree } from "./tree.ts";

const MAX_EVENTS = 10_000;
const MAX_BYTES = 32 * MIB;
const GRANT_STEPS = ACTIONS.filter((action) => action.startsWith("grant."));

export interface Evidence {
  found: Found[];
  /** The size of the log that was searched. */
  size: number;
}

/** The events of a grant or run, and every step of each grant that they cite, whenever that step was taken. */
export async function gatherEvidence(db: Db, tenant: string, query: BundleQuery): Promise<Evidence> {
  await placeEvents(db, tenant);
  const log = await readLog(db, tenant);
  const own = await findAll(db, log, query);
  const cited = new Set([query.grant_id ?? [], ...own.map(({ event }) => event.grant_id ?? [])].flat());
  const steps = await findAll(db, log, { grant_id: [...cited], action: GRANT_STEPS });
  const found = [...new Map([...own, ...steps].map((one) => [one.index, one])).values()];
  if (found.length === 0) throw new StrongroomError("not_found", "The log has no events of that grant or run.");
  return { found: found.sort((one, other) => one.index - other.index), size: log.size };
}

/**
 * Inclusion proofs show that each entry is true, not that none is left out. So the bundle is itself recorded, with a
 * hash of all that it holds, and that event closes it: the vault is then on record as saying that it is whole.
 */
export async function sealBundle(
  deps: SealDeps,
  actor: Actor,
  event: LogEvent,
  { found, size }: Evidence,
  names: Record<string, string>,
): Promise<EvidenceBundle> {
  const { db } = deps;
  const bundle_root = bundleRoot(found, names);
  await record(db, actor, { ...event, bundle_root, count: found.length });
  const sealed = await sealNow(deps, actor.tenant);
  const log = await readLog(db, actor.tenant);
  const later = await findAll(db, log, { action: "audit.bundle", actor_id: actor.id }, size);
  const closing = later.find(
    ({ event }) =>
      event.action === "audit.bundle" && event.bundle_root === bundle_root && event.request_id === actor.request_id,
  );
  if (!sealed || !closing) throw new StrongroomError("unavailable", "The log could not be sealed in time. Try again.");

  const tree = openTree(db, log);
  const entries: EvidenceBundle["entries"] = [];
  for (const { index, entry } of [...found, closing]) {
    entries.push({ index, entry, proof: encodeHashes(await tree.inclusion(index, sealed.size)) });
  }
  return { format: BUNDLE_FORMAT, checkpoint: sealed.checkpoint, names, entries };
}

async function findAll(db: Db, log: LogRow, selection: Selection, start = 0): Promise<Found[]> {
  const found: Found[] = [];
  let bytes = 0;
  for await (const batch of search(db, log, selection, { start })) {
    found.push(...batch);
    bytes += batch.reduce((sum, { entry }) => sum + entry.length, 0);
    if (found.length > MAX_EVENTS || bytes > MAX_BYTES) {
      throw new StrongroomError(
        "too_large",
        "There are too many events for one bundle. Split it with since and until.",
      );
    }
  }
  return found;
}
