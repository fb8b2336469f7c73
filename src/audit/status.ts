import { sql } from "kysely";
import type { LogStatus } from "../contract/audit.ts";
import { StrongroomError } from "../contract/errors.ts";
import { signCheckpoint } from "../proofs/checkpoint.ts";
import { joinSubtrees } from "../proofs/merkle.ts";
import { readLog } from "./entries.ts";
import { compareMirror, type MirrorDeps, type Standing } from "./mirror.ts";
import { type SealDeps, type Sealed, sealNow } from "./seal.ts";
import { signerOf } from "./signer.ts";

const VERDICTS: Record<Standing | "unreachable", Pick<LogStatus, "state" | "detail">> = {
  in_step: {
    state: "verified",
    detail: "The database's tree is the one that was last signed and copied to the bucket.",
  },
  behind: { state: "diverged", detail: "The database is behind the bucket's copy. Run `strongroom recover`." },
  forked: { state: "diverged", detail: "The database differs from the bucket's copy. Run `strongroom recover`." },
  unreachable: { state: "unknown", detail: "The bucket's copy could not be read." },
};

/** It covers everything so far, unless sealing is held up: then the last one signed is still true, and is given. */
export async function latestCheckpoint(deps: SealDeps, tenant: string): Promise<Sealed> {
  const fresh = await sealNow(deps, tenant).catch(unlessUnavailable);
  if (fresh) return fresh;
  const { sealed, checkpoint } = await readLog(deps.db, tenant);
  const empty = { size: 0, root: joinSubtrees([]) };
  return { size: sealed, checkpoint: checkpoint ?? signCheckpoint(await signerOf(deps, tenant), empty) };
}

export async function readStatus(deps: MirrorDeps, tenant: string): Promise<LogStatus> {
  const standing = await compareMirror(deps).catch(unlessUnavailable);
  const { size, sealed, sealed_at, checkpoint } = await readLog(deps.db, tenant);
  const queue = deps.db.selectFrom("audit_queue").where("tenant", "=", tenant);
  const { queued } = await queue.select(sql<number>`count(*)`.as("queued")).executeTakeFirstOrThrow();
  return {
    ...VERDICTS[standing ?? "unreachable"],
    size: sealed,
    waiting: size - sealed + queued,
    sealed_at: sealed_at?.toISOString() ?? null,
    checkpoint,
    key: (await signerOf(deps, tenant)).verifierKey,
  };
}

function unlessUnavailable(error: unknown): undefined {
  if (error instanceof StrongroomError && error.code === "unavailable") return undefined;
  throw error;
}
