import { toArtifact } from "../catalog/reference.ts";
import type { Artifact } from "../contract/artifacts.ts";
import { StrongroomError } from "../contract/errors.ts";
import type { Caller } from "../identity/caller.ts";
import { openPacked, unwrapSecret } from "./envelope.ts";
import type { FetchPacked } from "./fetch-packed.ts";
import type { Ask, Gate, GateDeps, Pass } from "./gate.ts";
import { isPack } from "./layout.ts";
import type { ByteRange } from "./range.ts";
import { openSeries } from "./stored.ts";
import type { VerifyDeps } from "./verify.ts";
import { createWatch, type Watch } from "./watch.ts";

export interface ReadDeps extends GateDeps, VerifyDeps {
  gate: Gate;
  fetchPacked: FetchPacked;
}

export interface Released {
  artifact: Artifact;
  /** Of the whole content. */
  sha256: Buffer;
  range?: ByteRange;
  /** A large artifact comes in batches of chunks. */
  content: Buffer | AsyncIterable<Buffer[]>;
}

/** The one function that releases plaintext. It needs a pass, so the read is already in the log. */
export async function release(deps: ReadDeps, pass: Pass, watch: Watch, fetchPacked?: FetchPacked): Promise<Released> {
  try {
    return await open(deps, pass, watch, fetchPacked);
  } catch (error) {
    if (!isDamage(error)) throw error;
    // A purge or a rewrap since the check looks like damage, as does one bad answer from the store.
    return open(deps, await watch.refresh(pass), watch);
  }
}

async function open(
  deps: ReadDeps,
  pass: Pass,
  watch: Watch,
  fetchPacked: FetchPacked = deps.fetchPacked,
): Promise<Released> {
  const { row, range } = pass;
  const secret = await unwrapSecret(deps.db, deps.keyring, row);
  const [first, last] = range ?? [0, row.size - 1];
  async function* series(): AsyncGenerator<Buffer[]> {
    try {
      for await (const chunks of openSeries(deps.objects, row, secret, [first, last])) {
        watch.check();
        yield chunks;
      }
    } catch (error) {
      // If a purge took the parts, this throws that it is erased.
      if (isDamage(error)) await watch.refresh(pass);
      throw error;
    }
  }
  const content = isPack(row.object_id)
    ? openPacked(row, secret, await fetchPacked(row)).subarray(first, last + 1)
    : series();
  watch.check();
  return { artifact: toArtifact(row), sha256: secret.sha256, range, content };
}

function isDamage(error: unknown): boolean {
  return error instanceof StrongroomError && error.code === "damaged";
}

/** The caller closes the watch when the last byte has left. */
export async function readArtifact(
  deps: ReadDeps,
  caller: Caller,
  id: string,
  options: Pick<Ask, "range" | "head"> = {},
): Promise<Released & { watch: Watch }> {
  const watch = createWatch(deps.gate);
  const passes = await watch.pass({ caller, ids: [id], ...options });
  try {
    return Object.assign(await release(deps, passes[0] as Pass, watch), { watch });
  } catch (error) {
    watch.close();
    throw error;
  }
}

export async function bytesOf({ content }: Released): Promise<Buffer> {
  if (Buffer.isBuffer(content)) return content;
  const batches: Buffer[][] = [];
  for await (const chunks of content) batches.push(chunks);
  return Buffer.concat(batches.flat());
}
