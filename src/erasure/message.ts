import type { Erasure, ErasureCounts, ErasureScope } from "../contract/erasures.ts";

function artifacts(count: number): string {
  return count === 1 ? "1 artifact" : `${count} artifacts`;
}

export function describeCounts({ type }: ErasureScope, { matched, held, already_gone }: ErasureCounts): string {
  if (matched > 0) return `${artifacts(matched)} matched${held > 0 ? `, ${held} of them on legal hold` : ""}.`;
  if (already_gone > 0) return `Nothing readable matched: ${artifacts(already_gone)} had expired or been erased.`;
  return `Nothing matched: the vault has no artifact for this ${type === "artifact" ? "id" : type}. Check its spelling.`;
}

export function describeErasure(erasure: Omit<Erasure, "message">): string {
  const { state, purge, targets, overdue } = erasure;
  const counts = describeCounts(erasure.scope, erasure);
  if (state === "completed") return `${counts} The receipt is signed.`;
  const awaited = [
    ...(state === "held" ? ["the release of a legal hold"] : []),
    ...(purge.remaining > 0 ? ["the purge of the bucket"] : []),
    ...targets.filter(({ finished_at }) => finished_at === null).map(({ name }) => `the target ${name}`),
  ];
  const list = new Intl.ListFormat("en").format(awaited) || "its receipt";
  return `${counts} It is ${overdue ? "overdue, and " : ""}waiting for ${list}.`;
}
