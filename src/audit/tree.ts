import { LRUCache } from "lru-cache";
import pMap from "p-map";
import type { Db } from "../db/database.ts";
import {
  consistencyPath,
  HASH_BYTES,
  inclusionPath,
  joinSubtrees,
  leafHash,
  rootOfLeaves,
  type Span,
  subtreesOf,
} from "../proofs/merkle.ts";
import { readEntries, TILE_SIZE, tileOf } from "./entries.ts";
import type { LogRow } from "./tables.ts";

/** The height of a tile's root. Lower nodes are not stored: they are hashed again from the tile's entries. */
export const TILE_LEVEL = Math.log2(TILE_SIZE);

/** So that a proof takes one connection. */
const IN_TURN = { concurrency: 1 };

/** Reads the sealed part of one tenant's tree. */
export interface Tree {
  /** The roots of the complete subtrees that make up a node, largest first. */
  subtrees(span: Span): Promise<Buffer[]>;
  inclusion(index: number, size: number): Promise<Buffer[]>;
  consistency(from: number, to: number): Promise<Buffer[]>;
}

/** It remembers what it has read, so make one for a request and let it go. */
export function openTree(db: Db, { tenant, sealed, frontier }: LogRow): Tree {
  const edge = subtreesOf({ start: 0, end: sealed });
  const edgeHashes = splitHashes(frontier);

  const leavesOf = remember(async (tile: number) => {
    const entries = await readEntries(db, tenant, { start: tile * TILE_SIZE, end: (tile + 1) * TILE_SIZE });
    return entries.map(({ entry }) => leafHash(entry));
  });

  const storedOf = remember(async (tile: number) => {
    const query = db.selectFrom("audit_tiles").select("hashes").where("tenant", "=", tenant).where("tile", "=", tile);
    return splitHashes((await query.executeTakeFirst())?.hashes ?? Buffer.alloc(0));
  });

  async function subtree({ start, end }: Span): Promise<Buffer> {
    const onEdge = edgeHashes[edge.findIndex((span) => span.start === start && span.end === end)];
    if (onEdge) return onEdge;
    const tile = tileOf(end - 1);
    if (end - start < TILE_SIZE) {
      return rootOfLeaves((await leavesOf(tile)).slice(start - tile * TILE_SIZE, end - tile * TILE_SIZE));
    }
    // A lost node gives a proof that fails, as a changed one does. Verifiers report both.
    return (await storedOf(tile))[Math.round(Math.log2(end - start)) - TILE_LEVEL] ?? Buffer.alloc(HASH_BYTES);
  }

  const subtrees = (span: Span): Promise<Buffer[]> => pMap(subtreesOf(span), subtree, IN_TURN);
  const hashesOf = (path: Span[]): Promise<Buffer[]> =>
    pMap(path, async (span) => joinSubtrees(await subtrees(span)), IN_TURN);

  return {
    subtrees,
    inclusion: (index, size) => hashesOf(inclusionPath(index, size)),
    consistency: (from, to) => hashesOf(consistencyPath(from, to)),
  };
}

export function splitHashes(joined: Buffer): Buffer[] {
  const length = Math.floor(joined.length / HASH_BYTES);
  return Array.from({ length }, (_, place) => joined.subarray(place * HASH_BYTES, (place + 1) * HASH_BYTES));
}

export function encodeHashes(hashes: readonly Buffer[]): string[] {
  return hashes.map((hash) => hash.toString("base64"));
}

function remember(read: (tile: number) => Promise<Buffer[]>): (tile: number) => Promise<Buffer[]> {
  const known = new LRUCache<number, Buffer[]>({ max: 256, fetchMethod: read });
  return (tile) => known.forceFetch(tile);
}
