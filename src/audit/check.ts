import { sql } from "kysely";
import type { LogCheck, LogDifference } from "../contract/audit.ts";
import { MIB } from "../contract/limits.ts";
import type { Db } from "../db/database.ts";
import type { ObjectStore } from "../objects/store.ts";
import { headOf, openCheckpoint } from "../proofs/checkpoint.ts";
import { appendLeaf, joinSubtrees, leafHash, provesConsistency, type Span, type TreeHead } from "../proofs/merkle.ts";
import { parseEntry, readEntries, readLog, TILE_SIZE, tileOf, tileStart } from "./entries.ts";
import type { MirrorDeps } from "./mirror.ts";
import { readSegment } from "./segment.ts";
import { signerOf } from "./signer.ts";
import type { LogRow } from "./tables.ts";
import { EAGER_FIELDS, masksOf, placesOf, TILE_FIELDS } from "./terms.ts";
import { openTree } from "./tree.ts";

const CHECK_ENTRIES = 128 * TILE_SIZE;
const CHECK_BYTES = 16 * MIB;
const ENTRIES_PER_READ = 4 * TILE_SIZE;

/** Consecutive entries from `start`. A missing one is undefined. */
interface Stretch extends Span {
  entries: (string | undefined)[];
}

/**
 * Checks the next stretch of the rows that queries use against the signed checkpoint.
 * Where they fail, the bucket's copy shows which entries differ.
 */
export async function checkLog(deps: MirrorDeps, tenant: string, from: number): Promise<LogCheck> {
  const { db } = deps;
  const log = await readLog(db, tenant);
  if (log.checkpoint === null) return { checked: 0, size: 0, differences: [], next: null };
  const head = headOf(openCheckpoint(log.checkpoint, (await signerOf(deps, tenant)).verifierKey));
  if (from >= head.size) return { checked: 0, size: head.size, differences: [], next: null };

  const stored = await readStretch(db, tenant, tileStart(from), head.size);
  const isSigned = await isUnder(db, log, head, stored);
  const sealed = isSigned ? stored : await readCopy(db, deps.objects, log, stored);
  const differences = compare(stored, sealed);
  if (isSigned || (await isUnder(db, log, head, sealed))) differences.push(...(await checkIndex(db, tenant, sealed)));
  else {
    const detail = `The stored tree does not tie entries ${stored.start} to ${stored.end - 1} to the checkpoint.`;
    differences.push({ index: stored.start, kind: "unproven", detail });
  }
  return {
    checked: stored.entries.length,
    size: head.size,
    differences,
    next: stored.end < head.size ? stored.end : null,
  };
}

async function readStretch(db: Db, tenant: string, start: number, size: number): Promise<Stretch> {
  const stretch: Stretch = { start, end: start, entries: [] };
  for (let bytes = 0; stretch.end < Math.min(size, start + CHECK_ENTRIES) && bytes < CHECK_BYTES; ) {
    const span = { start: stretch.end, end: Math.min(stretch.end + ENTRIES_PER_READ, size) };
    for (const { index, entry } of await readEntries(db, tenant, span)) {
      stretch.entries[index - start] = entry;
      bytes += entry.length;
    }
    stretch.end = span.end;
  }
  return { ...stretch, entries: Array.from({ length: stretch.end - start }, (_, place) => stretch.entries[place]) };
}

async function isUnder(db: Db, log: LogRow, head: TreeHead, { start, end, entries }: Stretch): Promise<boolean> {
  const tree = openTree(db, log);
  const frontier = { size: start, hashes: await tree.subtrees({ start: 0, end: start }) };
  for (const entry of entries) appendLeaf(frontier, leafHash(entry ?? ""));
  const own = { size: end, root: joinSubtrees(frontier.hashes) };
  return provesConsistency(own, head, await tree.consistency(end, head.size));
}

/** Follows the log's parts back through the bucket, from the segment that holds the span's last entry. */
async function readCopy(db: Db, objects: ObjectStore, log: LogRow, { start, end }: Span): Promise<Stretch> {
  const entries = new Array<string | undefined>(end - start).fill(undefined);
  const tiles = db.selectFrom("audit_tiles").select("segment").where("tenant", "=", log.tenant);
  let number = (await tiles.where("tile", "=", tileOf(end - 1)).executeTakeFirst())?.segment ?? log.segment;
  for (;;) {
    const part = (await readSegment(objects, number))?.parts.find(({ tenant }) => tenant === log.tenant);
    part?.entries.forEach((entry, place) => {
      const index = part.from + place;
      if (index >= start && index < end) entries[index - start] = entry;
    });
    if (!part || part.from <= start || part.previous >= number) return { start, end, entries };
    number = part.previous;
  }
}

function compare(stored: Stretch, sealed: Stretch): LogDifference[] {
  return stored.entries.flatMap((entry, place): LogDifference[] => {
    const index = stored.start + place;
    const original = sealed.entries[place];
    if (entry === undefined) return [{ index, kind: "missing", detail: "The database lacks this entry." }];
    if (original === undefined || entry === original) return [];
    return [{ index, kind: "changed", detail: "The database's entry is not the one that was sealed." }];
  });
}

/**
 * Finds entries that a filter would miss. A bit too many is harmless, as a search checks what it finds.
 * A row too many is not: a search counts on one row for each term of a complete tile's fields.
 */
async function checkIndex(db: Db, tenant: string, { start, end, entries }: Stretch): Promise<LogDifference[]> {
  const hidden = new Set<number>();
  for (let first = start; first + TILE_SIZE <= end; first += TILE_SIZE) {
    const events = entries.slice(first - start, first - start + TILE_SIZE).map((entry) => parseEntry(entry ?? ""));
    const tile = tileOf(first);
    const single = masksOf(TILE_FIELDS, events);
    const masks = new Map([...single, ...masksOf(EAGER_FIELDS, events)]);
    const { rows } = await sql<{ lacking: string | null; earliest: Date | null; latest: Date | null }>`
      select lacking::text, earliest, latest
      from (
        select bit_or(own.mask & ~coalesce(
          (
            select bit_or(mask) from audit_terms where term = own.term and tenant = ${tenant} and tile = ${tile}
            having count(*) = 1 or own.place > ${single.size}
          ), 0
        )) as lacking
        from unnest(${[...masks.keys()]}::text[], ${[...masks.values()].map(String)}::bigint[])
          with ordinality as own (term, mask, place)
      ) terms left join audit_tiles on tenant = ${tenant} and tile = ${tile}
    `.execute(db);
    const { lacking, earliest, latest } = rows[0] ?? {};
    for (const place of placesOf(BigInt(lacking ?? 0))) hidden.add(first + place);
    events.forEach(({ time }, place) => {
      if (!earliest || !latest || new Date(time) < earliest || new Date(time) > latest) hidden.add(first + place);
    });
  }
  return [...hidden].map((index) => ({ index, kind: "misindexed", detail: "Some filters would miss this entry." }));
}
