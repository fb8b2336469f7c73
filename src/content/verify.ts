import { createHash } from "node:crypto";
import type { ArtifactRow } from "../catalog/tables.ts";
import { StrongroomError } from "../contract/errors.ts";
import type { Db } from "../db/database.ts";
import type { Keyring } from "../keyring/keyring.ts";
import type { ObjectStore } from "../objects/store.ts";
import { contentHash } from "./draft.ts";
import { openPacked, unwrapSecret } from "./envelope.ts";
import { isPack, packKey } from "./layout.ts";
import { getStored, openSeries } from "./stored.ts";

export interface VerifyDeps {
  db: Db;
  keyring: Keyring;
  objects: ObjectStore;
}

/**
 * Throws `damaged` unless the artifact opens to the content that its reference names. It releases nothing.
 * Pass `pack`, the whole pack's bytes, if they are at hand.
 */
export async function verifyStored(deps: VerifyDeps, row: ArtifactRow, pack?: Buffer): Promise<void> {
  const secret = await unwrapSecret(deps.db, deps.keyring, row);
  const digest = createHash("sha256");
  if (isPack(row.object_id)) {
    const stored =
      pack?.subarray(row.object_offset, row.object_offset + row.stored_length) ??
      (await getStored(deps.objects, packKey(row.object_id), { offset: row.object_offset, length: row.stored_length }));
    digest.update(openPacked(row, secret, stored));
  } else {
    for await (const chunks of openSeries(deps.objects, row, secret, [0, row.size - 1])) {
      for (const chunk of chunks) digest.update(chunk);
    }
  }
  const keys = await deps.keyring.of(deps.db, row.tenant);
  if (!contentHash(keys, row, digest.digest()).equals(row.hash)) {
    throw new StrongroomError("damaged", `Artifact ${row.id} does not match its hash.`);
  }
}
