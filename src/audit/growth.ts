import { sql } from "kysely";
import type { AuditEvent } from "../contract/events.ts";
import { type Db, NOW } from "../db/database.ts";
import { appendLeaf, type Frontier, joinSubtrees, leafHash, type TreeHead } from "../proofs/merkle.ts";
import { countActivity } from "./activity.ts";
import { emptyLog, parseEntry, readSpans, TILE_SIZE, tileOf, tileStart } from "./entries.ts";
import { lockLogs } from "./queue.ts";
import type { LogRow, LogSize } from "./tables.ts";
import { masksOf } from "./terms.ts";
import { splitHashes, TILE_LEVEL } from "./tree.ts";

export interface Tile {
  tile: number;
  earliest: string;
  latest: string;
  masks: Map<string, bigint>;
}

/** What sealing more entries does to one log. */
export interface Growth extends TreeHead {
  before: LogRow;
  entries: string[];
  events: AuditEvent[];
  frontier: Buffer;
  /** The tiles that the entries complete. */
  tiles: (Tile & { hashes: Buffer })[];
}

/** Works out, from the database's entries, what the logs become when sealed up to `sizes`. It changes nothing. */
export async function growLogs(db: Db, logs: readonly LogRow[], sizes: readonly LogSize[]): Promise<Growth[]> {
  const byTenant = new Map(logs.map((log) => [log.tenant, log]));
  const spans = sizes.map(({ tenant, size }) => {
    const before = byTenant.get(tenant) ?? emptyLog(tenant);
    // A tile is indexed once, when it is complete, so its earlier entries are needed then.
    const start = tileOf(size) > tileOf(before.sealed) ? tileStart(before.sealed) : before.sealed;
    return { tenant, before, start, end: size };
  });
  const entries = await readSpans(db, spans);
  return spans.map(({ before, start }, place) => grow(before, start, entries[place] ?? []));
}

function grow(before: LogRow, start: number, lines: string[]): Growth {
  const tree: Frontier = { size: before.sealed, hashes: splitHashes(before.frontier) };
  const events = lines.map(parseEntry);
  const entries = lines.slice(before.sealed - start);
  const tiles: Growth["tiles"] = [];
  for (const entry of entries) {
    const completed = appendLeaf(tree, leafHash(entry));
    if (tree.size % TILE_SIZE !== 0) continue;
    const tile = describeTile(tileOf(tree.size - 1), events.slice(tree.size - TILE_SIZE - start, tree.size - start));
    tiles.push({ ...tile, hashes: Buffer.concat(completed.slice(TILE_LEVEL)) });
  }
  const head = { size: tree.size, root: joinSubtrees(tree.hashes), frontier: Buffer.concat(tree.hashes) };
  return { ...head, before, entries, events: events.slice(before.sealed - start), tiles };
}

export function describeTile(tile: number, events: readonly AuditEvent[]): Tile {
  const times = events.map(({ time }) => time).sort();
  return { tile, earliest: times[0] ?? "", latest: times.at(-1) ?? "", masks: masksOf(events) };
}

/** Stores what the bucket now holds as `segment`, in a fixed number of statements however many tenants grew. */
export async function storeGrowth(trx: Db, segment: number, grown: (Growth & { checkpoint: string })[]): Promise<void> {
  const tiles = grown.flatMap(({ before: { tenant }, tiles }) => tiles.map((tile) => ({ ...tile, tenant })));
  if (tiles.length > 0) await insertTiles(trx, segment, tiles);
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

async function insertTiles(
  trx: Db,
  segment: number,
  tiles: (Growth["tiles"][0] & { tenant: string })[],
): Promise<void> {
  // Each tile's terms and masks travel as lines, which cost far less to write and to parse than arrays.
  await sql`
    with tiles as (
      select * from unnest(
        ${tiles.map(({ tenant }) => tenant)}::text[],
        ${tiles.map(({ tile }) => tile)}::bigint[],
        ${tiles.map(({ earliest }) => earliest)}::timestamptz[],
        ${tiles.map(({ latest }) => latest)}::timestamptz[],
        ${tiles.map(({ hashes }) => hashes)}::bytea[],
        string_to_array(${tiles.map(({ masks }) => [...masks.keys()].join("\n")).join("\t")}, chr(9)),
        string_to_array(${tiles.map(({ masks }) => [...masks.values()].join("\n")).join("\t")}, chr(9))
      ) as tiles (tenant, tile, earliest, latest, hashes, terms, masks)
    ), stored as (
      insert into audit_tiles (tenant, tile, earliest, latest, segment, hashes)
      select tenant, tile, earliest, latest, ${segment}, hashes from tiles
    )
    insert into audit_terms (term, tenant, tile, mask)
    select unnest(string_to_array(terms, chr(10))), tenant, tile, unnest(string_to_array(masks, chr(10))::bigint[])
    from tiles
  `.execute(trx);
}
