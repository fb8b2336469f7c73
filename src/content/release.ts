import { toArtifact } from "../catalog/reference.ts";
import type { ArtifactRow } from "../catalog/tables.ts";
import type { Artifact } from "../contract/artifacts.ts";
import { StrongroomError } from "../contract/errors.ts";
import type { Caller } from "../identity/caller.ts";
import { openPacked, unwrapSecret } from "./envelope.ts";
import type { Ask, Gate, GateDeps, Pass } from "./gate.ts";
import { isPack, packKey } from "./layout.ts";
import type { ByteRange } from "./range.ts";
import { getStored, openSeries } from "./stored.ts";
import type { VerifyDeps } from "./verify.ts";
import { createWatch, type Watch } from "./watch.ts";

export interface ReadDeps extends GateDeps, VerifyDeps {
  gate: Gate;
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
export async function release(
  deps: ReadDeps,
  { row, range }: Pass,
  watch: Watch,
  fetchPacked: (row: ArtifactRow) => Promise<Buffer> = (packed) =>
    getStored(deps.objects, packKey(packed.object_id), packed.object_offset, packed.stored_length),
): Promise<Released> {
  const secret = await unwrapSecret(deps.db, deps.keyring, row);
  const [first, last] = range ?? [0, row.size - 1];
  async function* series(): AsyncGenerator<Buffer[]> {
    for await (const chunks of openSeries(deps.objects, row, secret, [first, last])) {
      watch.check();
      yield chunks;
    }
  }
  const content = isPack(row.object_id)
    ? openPacked(row, secret, await fetchPacked(row)).subarray(first, last + 1)
    : series();
  watch.check();
  return { artifact: toArtifact(row), sha256: secret.sha256, range, content };
}

/** The caller closes the watch when the last byte has left. */
export async function readArtifact(
  deps: ReadDeps,
  caller: Caller,
  id: string,
  options: Pick<Ask, "range" | "head"> = {},
): Promise<Released & { watch: Watch }> {
  const ask = { caller, ids: [id], ...options };
  const watch = createWatch(deps.gate);
  const passes = await watch.pass(ask);
  try {
    return { ...(await release(deps, passes[0] as Pass, watch)), watch };
  } catch (error) {
    watch.close();
    // An erasure may have zeroed the bytes since the check: then the answer is that, not damage.
    if (error instanceof StrongroomError && error.code === "damaged") await deps.gate({ ...ask, earlier: passes });
    throw error;
  }
}

export async function bytesOf({ content }: Released): Promise<Buffer> {
  if (Buffer.isBuffer(content)) return content;
  const batches: Buffer[][] = [];
  for await (const chunks of content) batches.push(chunks);
  return Buffer.concat(batches.flat());
}
