import { readActivity } from "../audit/activity.ts";
import { checkLog } from "../audit/check.ts";
import { readLog } from "../audit/entries.ts";
import { record } from "../audit/record.ts";
import { signerOf } from "../audit/signer.ts";
import { latestCheckpoint, readStatus } from "../audit/status.ts";
import { encodeHashes, openTree, type Tree } from "../audit/tree.ts";
import type {
  Activity,
  ActivityQuery,
  ConsistencyProof,
  ConsistencyQuery,
  InclusionProof,
  InclusionQuery,
  LogCheck,
  LogCheckRequest,
  LogStatus,
} from "../contract/audit.ts";
import { StrongroomError } from "../contract/errors.ts";
import { authorize } from "../identity/authorize.ts";
import type { Caller } from "../identity/caller.ts";
import type { AuditDeps } from "./audit-events.ts";

// The calls that show hashes and counts but no entry. Only their refusals are recorded:
// a monitor that polls the checkpoint must not be what keeps changing it.

export async function getLogKey(deps: AuditDeps, caller: Caller): Promise<string> {
  await mayWatch(deps, caller);
  return (await signerOf(deps, caller.tenant)).verifierKey;
}

export async function getCheckpoint(deps: AuditDeps, caller: Caller): Promise<string> {
  await mayWatch(deps, caller);
  return (await latestCheckpoint(deps, caller.tenant)).checkpoint;
}

export async function getLogStatus(deps: AuditDeps, caller: Caller): Promise<LogStatus> {
  await mayWatch(deps, caller);
  return readStatus(deps, caller.tenant);
}

export async function getActivity(deps: AuditDeps, caller: Caller, query: ActivityQuery): Promise<Activity> {
  await mayWatch(deps, caller);
  return readActivity(deps.db, caller.tenant, query);
}

export async function proveInclusion(deps: AuditDeps, caller: Caller, query: InclusionQuery): Promise<InclusionProof> {
  const { index, size } = query;
  const tree = await treeUpTo(deps, caller, size, "size");
  if (index >= size) throw invalid("index", "must be less than size");
  return { index, size, hashes: encodeHashes(await tree.inclusion(index, size)) };
}

export async function proveConsistency(
  deps: AuditDeps,
  caller: Caller,
  { from, to }: ConsistencyQuery,
): Promise<ConsistencyProof> {
  const tree = await treeUpTo(deps, caller, to, "to");
  if (from > to) throw invalid("from", "must not be more than to");
  return { from, to, hashes: encodeHashes(await tree.consistency(from, to)) };
}

/** The start of a check is recorded, and so is any step that finds differences. */
export async function verifyRows(deps: AuditDeps, caller: Caller, { from }: LogCheckRequest): Promise<LogCheck> {
  const event = await authorize(deps, caller, "audit.read", { action: "audit.verify" });
  if (from === 0) await latestCheckpoint(deps, caller.tenant);
  const check = await checkLog(deps, caller.tenant, from);
  const count = check.differences.length;
  if (from === 0 || count > 0) await record(deps.db, caller, { ...event, count });
  return check;
}

async function mayWatch(deps: AuditDeps, caller: Caller): Promise<void> {
  await authorize(deps, caller, "audit.read", { action: "audit.checkpoint" });
}

async function treeUpTo(deps: AuditDeps, caller: Caller, size: number, field: string): Promise<Tree> {
  await mayWatch(deps, caller);
  const log = await readLog(deps.db, caller.tenant);
  if (size > log.sealed) throw invalid(field, `the latest checkpoint has only ${log.sealed} entries`);
  return openTree(deps.db, log);
}

function invalid(field: string, why: string): StrongroomError {
  return new StrongroomError("invalid", `${field}: ${why}.`, { field });
}
