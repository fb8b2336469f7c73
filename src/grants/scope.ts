import { type Expression, type ExpressionBuilder, type SqlBool, sql } from "kysely";
import type { Scope } from "../contract/grants.ts";
import { upTo } from "../contract/sensitivities.ts";
import type { Tables } from "../db/database.ts";
import type { Policy } from "../policy/policy.ts";

/** A grant opens every lower sensitivity too, so it takes the strictest terms among them. */
export function termsOf(policy: Policy, scope: Scope): { approvals: number; longestSeconds: number } {
  const rows = upTo(scope.max_sensitivity).map((sensitivity) => policy.sensitivities[sensitivity]);
  return {
    approvals: Math.max(...rows.map((row) => row.approvals)),
    longestSeconds: Math.min(...rows.map((row) => row.longestGrantSeconds)),
  };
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
