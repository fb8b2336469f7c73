import { hash } from "node:crypto";

// RFC 9162, section 2.1. Sizes may pass 2^32, so there are no bitwise operators here.

export const HASH_BYTES = 32;

/** The leaves from `start` up to, but not including, `end`. */
export interface Span {
  start: number;
  end: number;
}

export interface TreeHead {
  size: number;
  root: Buffer;
}

/** All that is needed to go on appending to a tree: the roots of its complete subtrees, largest first. */
export interface Frontier {
  size: number;
  hashes: Buffer[];
}

const LEAF_PREFIX = Buffer.of(0);
const node = Buffer.alloc(1 + 2 * HASH_BYTES, 1);

/** A digest that is asked for as a buffer gets memory of its own, which costs more than the hashing. */
function sha256(data: string | Buffer): Buffer {
  return Buffer.from(hash("sha256", data, "binary"), "binary");
}

export function leafHash(entry: string | Uint8Array): Buffer {
  return sha256(typeof entry === "string" ? `\0${entry}` : Buffer.concat([LEAF_PREFIX, entry]));
}

function nodeHash(left: Buffer, right: Buffer): Buffer {
  node.set(left, 1);
  node.set(right, 1 + HASH_BYTES);
  return sha256(node);
}

/** Adds a leaf, and returns the root of each subtree that it completes: of 1 leaf, of 2, of 4 and so on. */
export function appendLeaf(frontier: Frontier, leaf: Buffer): Buffer[] {
  const completed = [leaf];
  let top = leaf;
  for (let size = frontier.size; size % 2 === 1; size = (size - 1) / 2) {
    const left = frontier.hashes.pop();
    if (!left) throw new RangeError("The frontier has too few hashes for its size.");
    top = nodeHash(left, top);
    completed.push(top);
  }
  frontier.hashes.push(top);
  frontier.size += 1;
  return completed;
}

/** The root over complete subtrees, given largest first. */
export function joinSubtrees(hashes: readonly Buffer[]): Buffer {
  return hashes.length === 0 ? sha256("") : hashes.reduceRight((right, left) => nodeHash(left, right));
}

export function rootOfLeaves(leaves: readonly Buffer[]): Buffer {
  const frontier: Frontier = { size: 0, hashes: [] };
  for (const leaf of leaves) appendLeaf(frontier, leaf);
  return joinSubtrees(frontier.hashes);
}

/** The complete subtrees that make up a node of the tree, largest first. */
export function subtreesOf({ start, end }: Span): Span[] {
  if (start === end) return [];
  const split = start + powerOfTwoBelow(end - start + 1);
  return [{ start, end: split }, ...subtreesOf({ start: split, end })];
}

/** The nodes whose hashes make up an inclusion proof, in the proof's order. */
export function inclusionPath(index: number, size: number): Span[] {
  return descend(size, index, ({ start, end }) => end - start === 1).siblings;
}

/** The nodes whose hashes make up a consistency proof, in the proof's order. */
export function consistencyPath(from: number, to: number): Span[] {
  if (from === 0) return [];
  const { reached, siblings } = descend(to, from - 1, ({ end }) => end === from);
  // A node that starts at 0 is the whole older tree, whose root the verifier has.
  return reached.start === 0 ? siblings : [reached, ...siblings];
}

export function provesInclusion(head: TreeHead, index: number, leaf: Buffer, proof: readonly Buffer[]): boolean {
  if (!isCount(head.size) || !isCount(index) || index >= head.size || leaf.length !== HASH_BYTES) return false;
  const steps = pair(inclusionPath(index, head.size), proof);
  return steps !== undefined && climb(leaf, index, steps).equals(head.root);
}

/** As in the RFC, there is no proof from an empty tree. */
export function provesConsistency(older: TreeHead, newer: TreeHead, proof: readonly Buffer[]): boolean {
  if (!isCount(older.size) || !isCount(newer.size) || older.size === 0 || older.size > newer.size) return false;
  const steps = pair(consistencyPath(older.size, newer.size), proof);
  if (!steps) return false;
  if (older.size === newer.size) return older.root.equals(newer.root);
  const last = older.size - 1;
  const seed = (steps[0]?.end === older.size && steps.shift()?.hash) || older.root;
  if (seed.length !== HASH_BYTES) return false;
  const earlier = steps.filter(({ end }) => end <= last);
  return climb(seed, last, earlier).equals(older.root) && climb(seed, last, steps).equals(newer.root);
}

type Step = Span & { hash: Buffer };

function pair(path: Span[], proof: readonly Buffer[]): Step[] | undefined {
  if (path.length !== proof.length || proof.some(({ length }) => length !== HASH_BYTES)) return undefined;
  return path.map((span, step) => ({ ...span, hash: proof[step] as Buffer }));
}

/** Hashes upwards from a node that holds leaf `index`. */
function climb(from: Buffer, index: number, steps: Step[]): Buffer {
  return steps.reduce((own, step) => (step.end <= index ? nodeHash(step.hash, own) : nodeHash(own, step.hash)), from);
}

/** Walks from the root towards leaf `index`. The siblings that it passes come back lowest first. */
function descend(size: number, index: number, stopsAt: (span: Span) => boolean): { reached: Span; siblings: Span[] } {
  const siblings: Span[] = [];
  let reached: Span = { start: 0, end: size };
  while (!stopsAt(reached)) {
    const split = reached.start + powerOfTwoBelow(reached.end - reached.start);
    const left = { start: reached.start, end: split };
    const right = { start: split, end: reached.end };
    siblings.unshift(index < split ? right : left);
    reached = index < split ? left : right;
  }
  return { reached, siblings };
}

function powerOfTwoBelow(count: number): number {
  let power = 1;
  while (power * 2 < count) power *= 2;
  return power;
}

function isCount(value: number): boolean {
  return Number.isSafeInteger(value) && value >= 0;
}
