import { sql } from "kysely";
import type { AuditEvent } from "../contract/events.ts";
import { type Db, NOW } from "../db/database.ts";
import { appendLeaf, type Frontier, joinSubtrees, leafHash, type TreeHead } from "../proofs/merkle.ts";
import { countActivity } from "./activity.ts";
import { emptyLog, parseEntry, readSpans, TILE_SIZE, tileOf, tileStart } from "./entries.ts";
import { lockLogs } from "./queue.ts";
import type { LogRow, LogSize } from "./tables.ts";
import { EAGER_FIELDS, type Masks, masksOf, TILE_FIELDS } from "./terms.ts";
import { splitHashes, TILE_LEVEL } from "./tree.ts";

interface Tile {
  tenant: string;
  tile: number;
  earliest: string;
  latest: string;
  hashes: Buffer;
}

interface Postings {
  tenant: string;
  tile: number;
  masks: Masks;
}

/** What sealing more entries does to one log. */
export interface Growth extends TreeHead {
  before: LogRow;
  entries: string[];
  events: AuditEvent[];
  frontier: Buffer;
  /** The tiles that the entries complete. */
  tiles: Tile[];
  postings: Postings[];
}

/** Works out, from the database's entries, what the logs become when sealed up to `sizes`. It changes nothing. */
export async function growLogs(db: Db, logs: readonly LogRow[], sizes: readonly LogSize[]): Promise<Growth[]> {
  const byTenant = new Map(logs.map((log) => [log.tenant, log]));
  const spans = sizes.map(({ tenant, size }) => {
    const before = byTenant.get(tenant) ?? emptyLog(tenant);
    // Completing a tile takes its earlier entries too.
    const start = tileOf(size) > tileOf(before.sealed) ? tileStart(before.sealed) : before.sealed;
    return { tenant, before, start, end: size };
  });
  const entries = await readSpans(db, spans);
  return spans.map(({ before, start }, place) => grow(before, start, entries[place] ?? []));
}

/** `lines` are the entries from `start` on. */
function grow(before: LogRow, start: number, lines: string[]): Growth {
  const { tenant, sealed } = before;
  const size = start + lines.length;
  const parsed = lines.map(parseEntry);
  const tree: Frontier = { size: sealed, hashes: splitHashes(before.frontier) };
  const tiles: Tile[] = [];
  const postings: Postings[] = [];
  while (tree.size < size) {
    const first = tree.size;
    const tile = tileOf(first);
    const end = Math.min(size, (tile + 1) * TILE_SIZE);
    let completed: Buffer[] = [];
    for (const entry of lines.slice(first - start, end - start)) completed = appendLeaf(tree, leafHash(entry));
    const added = parsed.slice(first - start, end - start);
    postings.push({ tenant, tile, masks: masksOf(EAGER_FIELDS, added, first % TILE_SIZE) });
    if (end % TILE_SIZE !== 0) break;

    const whole = parsed.slice(end - TILE_SIZE - start, end - start);
    const times = whole.map(({ time }) => time).sort();
    const hashes = Buffer.concat(completed.slice(TILE_LEVEL));
    tiles.push({ tenant, tile, earliest: times[0] ?? "", latest: times.at(-1) ?? "", hashes });
    postings.push({ tenant, tile, masks: masksOf(TILE_FIELDS, whole) });
  }
  const head = { size, root: joinSubtrees(tree.hashes), frontier: Buffer.concat(tree.hashes) };
  return {
    ...head,
    before,
    entries: lines.slice(sealed - start),
    events: parsed.slice(sealed - start),
    tiles,
    postings,
  };
}

/** Stores what the bucket now holds as `segment`, in a fixed number of statements however many tenants grew. */
export async function storeGrowth(trx: Db, segment: number, grown: (Growth & { checkpoint: string })[]): Promise<void> {
  const tiles = grown.flatMap(({ tiles }) => tiles);
  if (tiles.length > 0) await insertTiles(trx, segment, tiles);
  const postings = grown.flatMap(({ postings }) => postings).filter(({ masks }) => masks.size > 0);
  if (postings.length > 0) await insertTerms(trx, postings);
  await countActivity(
    trx,
    grown.map(({ before: { tenant }, events }) => ({ tenant, events })),
  );
  await lockLogs(trx);
  await sql`
    update audit_logs
    set sealed = head.size, checkpoint = head.checkpoint, frontier = head.frontier, segment = ${segment}, sealed_at = ${NOW}
    from unnest(
      ${grown.map(({ before }) => before.tenant)}::text[],
      ${grown.map(({ size }) => size)}::bigint[],
      ${grown.map(({ checkpoint }) => checkpoint)}::text[],
      ${grown.map(({ frontier }) => frontier)}::bytea[]
    ) as head (tenant, size, checkpoint, frontier)
    where audit_logs.tenant = head.tenant
  `.execute(trx);
}

async function insertTiles(trx: Db, segment: number, tiles: Tile[]): Promise<void> {
  await sql`
    insert into audit_tiles (segment, tenant, tile, earliest, latest, hashes)
    select ${segment}, * from unnest(
      ${tiles.map(({ tenant }) => tenant)}::text[],
      ${tiles.map(({ tile }) => tile)}::bigint[],
      ${tiles.map(({ earliest }) => earliest)}::timestamptz[],
      ${tiles.map(({ latest }) => latest)}::timestamptz[],
      ${tiles.map(({ hashes }) => hashes)}::bytea[]
    )
  `.execute(trx);
}

async function insertTerms(trx: Db, postings: Postings[]): Promise<void> {
  // Terms and masks travel as lines, which cost far less to write and to parse than arrays.
  await sql`
    insert into audit_terms (tenant, tile, term, mask)
    select tenant, tile, unnest(string_to_array(terms, chr(10))), unnest(string_to_array(masks, chr(10))::bigint[])
    from unnest(
      ${postings.map(({ tenant }) => tenant)}::text[],
      ${postings.map(({ tile }) => tile)}::bigint[],
      string_to_array(${postings.map(({ masks }) => [...masks.keys()].join("\n")).join("\t")}, chr(9)),
      string_to_array(${postings.map(({ masks }) => [...masks.values()].join("\n")).join("\t")}, chr(9))
    ) as postings (tenant, tile, terms, masks)
  `.execute(trx);
}
