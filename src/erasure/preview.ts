import { type Actor, record } from "../audit/record.ts";
import { within } from "../catalog/coverage.ts";
import type { ErasureEvent, ErasurePreview } from "../contract/erasures.ts";
import type { ErasureDeps } from "./deps.ts";
import { findArtifacts, findReach, isReadable } from "./find.ts";
import { describeCounts } from "./message.ts";
import { countsOf } from "./plan.ts";
import { scopeIn } from "./scope.ts";
import { atLength } from "./transaction.ts";

const MOST_RUNS_LISTED = 100;

/** It takes no lock, so it never delays an upload. */
export function previewErasure(deps: ErasureDeps, actor: Actor, event: ErasureEvent): Promise<ErasurePreview> {
  const { tenant } = actor;
  const scope = scopeIn(event);
  return atLength(deps.db, async (trx) => {
    const reach = await findReach(trx, tenant, scope, await findArtifacts(trx, within(tenant, scope)));
    const counts = countsOf(reach);
    await record(trx, actor, { ...event, counts });
    const matches = reach.family.filter((artifact) => isReadable(reach, artifact));
    const runs = tally(matches.map(({ run_id }) => run_id));
    return {
      dry_run: true,
      scope,
      ...counts,
      message: `${describeCounts(scope, counts)} This was a dry run: nothing changed.`,
      by_kind: tally(matches.map(({ kind }) => kind)).map(([kind, count]) => ({ kind, count })),
      runs: runs.length,
      by_run: runs.slice(0, MOST_RUNS_LISTED).map(([run_id, count]) => ({ run_id, count })),
      by_hold: [...reach.holds].map(([hold_id, ids]) => ({ hold_id, count: ids.length })),
      targets: deps.connections[tenant]?.erase_from?.map(({ name }) => name) ?? [],
    };
  });
}

/** The commonest first. */
function tally(values: string[]): [string, number][] {
  const counts = new Map<string, number>();
  for (const value of values.toSorted()) counts.set(value, (counts.get(value) ?? 0) + 1);
  return [...counts].sort(([, a], [, b]) => b - a);
}
