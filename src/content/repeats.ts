import { sql } from "kysely";
import { toReference } from "../catalog/reference.ts";
import { selectArtifacts } from "../catalog/state.ts";
import type { ArtifactRow } from "../catalog/tables.ts";
import type { Reference } from "../contract/artifacts.ts";
import { StrongroomError } from "../contract/errors.ts";
import type { Db } from "../db/database.ts";
import { contentHash, type Draft } from "./draft.ts";

export type NewRow = Omit<ArtifactRow, "seq">;

const LABELS = ["kind", "sensitivity", "trace_id", "span_id", "content_type", "ttl_seconds"] as const;
const LISTS = ["subjects", "derived_from"] as const;

/** The artifacts already stored under these uploads' idempotency keys. */
export async function findEarlier(db: Db, drafts: Draft[]): Promise<Map<string | null, NewRow>> {
  const keys = drafts.flatMap((draft) => draft.idempotency ?? []);
  if (keys.length === 0) return new Map();
  const rows = await selectArtifacts(db).where(sql<boolean>`idempotency = any (${keys})`).execute();
  return new Map(rows.map((row) => [row.idempotency, row]));
}

export function answerRepeat(earlier: NewRow, draft: Draft, sha256: Buffer): Reference | StrongroomError {
  if (earlier.state !== "stored") {
    return new StrongroomError(earlier.state, `The artifact stored under this idempotency key is ${earlier.state}.`);
  }
  if (draft.once || isSame(earlier, draft, sha256)) return toReference(earlier);
  const message = "idempotency_key: it was used before with other content or meta. Use a new key for a new artifact.";
  return new StrongroomError("idempotency_conflict", message, { field: "idempotency_key" });
}

function isSame(earlier: NewRow, draft: Draft, sha256: Buffer): boolean {
  return (
    LABELS.every((label) => earlier[label] === draft[label]) &&
    LISTS.every((list) => String(earlier[list]?.toSorted()) === String(draft[list]?.toSorted())) &&
    earlier.hash.equals(contentHash(draft.keys, earlier, sha256))
  );
}
