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

export function covers(scope: Scope, artifact: Labels): boolean {
  const named =
    scope.run_ids?.includes(artifact.run_id) ||
    (artifact.trace_id !== null && scope.trace_ids?.includes(artifact.trace_id)) ||
    scope.artifact_ids?.includes(artifact.id);
  const created = artifact.created_at.getTime();
  return (
    named === true &&
    upTo(scope.max_sensitivity).includes(artifact.sensitivity) &&
    (scope.kinds === undefined || scope.kinds.includes(artifact.kind)) &&
    (scope.created_after === undefined || created >= Date.parse(scope.created_after)) &&
    (scope.created_before === undefined || created < Date.parse(scope.created_before))
  );
}

/** `covers` in SQL, for the preview. A property test holds the two equal. */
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
