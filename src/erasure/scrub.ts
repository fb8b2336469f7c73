import { setImmediate as nextTurn } from "node:timers/promises";
import type { ArtifactRow } from "../catalog/tables.ts";
import { keysOf, packKey } from "../content/layout.ts";
import { type VerifyDeps, verifyStored } from "../content/verify.ts";
import { StrongroomError } from "../contract/errors.ts";

/** Checking does no I/O, so a full pack would otherwise keep every request waiting. */
const CHECKS_PER_TURN = 100;

/** A pack is deleted even if no row names it any more, since a delayed PUT may have brought it back. */
export async function deleteObject({ db, objects }: VerifyDeps, id: string): Promise<void> {
  const object = await db.selectFrom("objects").select("size").where("id", "=", id).executeTakeFirst();
  for (const key of keysOf({ id, size: object?.size ?? 0 })) await objects.delete(key);
}

/**
 * Overwrites with zeros whatever the survivors do not own. Their offsets stay, so readers and older database backups
 * remain valid. Tells whether it wrote.
 */
export async function zeroDeadBytes(
  deps: VerifyDeps,
  id: string,
  survivors: ArtifactRow[],
  lost: AbortSignal,
): Promise<boolean> {
  const key = packKey(id);
  const pack = (await deps.objects.get(key)) ?? Buffer.alloc(0);
  // A bad read must not be written over the only good copy.
  for (const [index, survivor] of survivors.entries()) {
    if ((index + 1) % CHECKS_PER_TURN === 0) await nextTurn();
    await verifyStored(deps, survivor, pack).catch((cause) => {
      if (!(cause instanceof StrongroomError && cause.code === "damaged")) throw cause;
      const fault = `The pack ${key} is missing or damaged, so it was not rewritten. Run \`strongroom check\`.`;
      throw new StrongroomError("damaged", fault, {}, { cause });
    });
  }
  const clean = Buffer.alloc(pack.length);
  for (const { object_offset: at, stored_length } of survivors) pack.copy(clean, at, at, at + stored_length);
  const dirty = !clean.equals(pack);
  // Writing a clean pack again would, under Object Lock, add a locked version at every retry.
  await (dirty ? deps.objects.replace(key, clean, lost) : deps.objects.prune(key, lost));
  return dirty;
}
