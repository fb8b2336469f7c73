import type { Sensitivity } from "./fields.ts";
import type { Scope } from "./grants.ts";
import { upTo } from "./sensitivities.ts";

/** What a grant's scope sees of an artifact. */
export interface Labels {
  id: string;
  run_id: string;
  trace_id?: string | null;
  kind: string;
  sensitivity: Sensitivity;
  created_at: Date;
}

/** Tells whether the scope covers an artifact, in a time that does not grow with the ids that it names. */
export function coverOf(scope: Scope): (artifact: Labels) => boolean {
  const [runs, ids] = [new Set(scope.run_ids), new Set(scope.artifact_ids)];
  const traces = new Set<Labels["trace_id"]>(scope.trace_ids);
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
