import { type Expression, type ExpressionBuilder, type SqlBool, sql } from "kysely";
import type { ArtifactRow } from "../catalog/tables.ts";
import { SENSITIVITIES, type Sensitivity } from "../contract/fields.ts";
import type { Scope } from "../contract/grants.ts";
import type { Tables } from "../db/database.ts";
import type { Policy } from "../policy/policy.ts";

export type Labels = Pick<ArtifactRow, "id" | "run_id" | "trace_id" | "kind" | "sensitivity" | "created_at">;

export function upTo(highest: Sensitivity): Sensitivity[] {
  return SENSITIVITIES.slice(0, SENSITIVITIES.indexOf(highest) + 1);
}

/** A grant opens every lower sensitivity too, so it takes the strictest terms among them. */
export function termsOf(policy: Policy, scope: Scope): { approvals: number; longestSeconds: number } {
  const rows = upTo(scope.max_sensitivity).map((sensitivity) => policy.sensitivities[sensitivity]);
  return {
    approvals: Math.max(...rows.map((row) => row.approvals)),
    longestSeconds: Math.min(...rows.map((row) => row.longestGrantSeconds)),
  };
}

/** Tells whether the scope covers an artifact, in a time that does not grow with the ids that it names. */
export function coverOf(scope: Scope): (artifact: Labels) => boolean {
  const [runs, ids] = [new Set(scope.run_ids), new Set(scope.artifact_ids)];
  const traces = new Set<string | null>(scope.trace_ids);
  const sensitivities = upTo(scope.max_sensitivity);
  const after = scope.created_after === undefined ? -Infinity : Date.parse(scope.created_after);
  const before = scope.created_before === undefined ? Infinity : Date.parse(scope.created_before);
  return ({ id, run_id, trace_id, kind, sensitivity, created_at }) =>
    (runs.has(run_id) || traces.has(trace_id) || ids.has(id)) &&
    sensitivities.includes(sensitivity) &&
    (scope.kinds?.includes(kind) ?? true) &&
    created_at.getTime() >= after &&
    created_at.getTime() < before;
}

/** `coverOf` in SQL, for the preview. A property test holds the two equal. */
export function coveredBy(scope: Scope): (eb: ExpressionBuilder<Tables, "artifacts">) => Expression<SqlBool> {
  const among = (column: string, values: string[]): Expression<boolean> =>
    sql`${sql.ref(column)} = any (${values}::text[])`;
  // An empty list is left out, or the planner would scan some whole index for it.
  const named = Object.entries({ run_id: scope.run_ids, trace_id: scope.trace_ids, id: scope.artifact_ids }).flatMap(
    ([column, ids]) => (ids?.length ? [among(column, ids)] : []),
  );
  return (eb) =>
    eb.and([
      eb.or(named),
      among("sensitivity", upTo(scope.max_sensitivity)),
      ...(scope.kinds ? [among("kind", scope.kinds)] : []),
      ...(scope.created_after ? [eb("created_at", ">=", new Date(scope.created_after))] : []),
      ...(scope.created_before ? [eb("created_at", "<", new Date(scope.created_before))] : []),
    ]);
}
