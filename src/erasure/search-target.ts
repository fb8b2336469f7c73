import { z } from "zod";
import type { SearchTarget } from "./config.ts";
import { clientOf, type Erased, readJson, type Target, TargetFailure } from "./target.ts";

const EXACT_TYPES = ["keyword", "constant_keyword", "wildcard"];

const Shards = z.object({ _shards: z.object({ failed: z.number() }) });
const Count = Shards.extend({ count: z.number() });
const Deletion = z.object({ timed_out: z.boolean(), version_conflicts: z.number(), failures: z.array(z.unknown()) });
const Capabilities = z.object({
  fields: z.record(z.string(), z.record(z.string(), z.object({ searchable: z.boolean() }))),
});

/** OpenSearch and Elasticsearch, which share these routes. */
export function searchTarget(config: SearchTarget): Target {
  const client = clientOf(config.url, config.headers);
  const fields = { trace: config.trace_field, run: config.run_field, artifact: config.artifact_field };

  /** By default a wildcard that matches no index succeeds, and deletes nothing. */
  async function post<T>(route: string, schema: z.ZodType<T>, stop: AbortSignal, json?: object): Promise<T> {
    const path = `/${encodeURIComponent(config.index)}/${route}${route.includes("?") ? "&" : "?"}allow_no_indices=false`;
    const answer = await client({ method: "POST", path, json, expect: [200, 404] }, stop);
    if (answer.status === 404) throw new TargetFailure("It has no such index. Check the target's index.");
    return readJson(schema, answer);
  }

  /** A mistyped or analysed field matches nothing, which would pass for proof that nothing is left. */
  async function checkField(field: string, stop: AbortSignal): Promise<void> {
    const found = await post(`_field_caps?fields=${encodeURIComponent(field)}`, Capabilities, stop);
    const types = Object.entries(found.fields[field] ?? {});
    if (types.length > 0 && types.every(([type, { searchable }]) => searchable && EXACT_TYPES.includes(type))) return;
    throw new TargetFailure(`The index has no keyword field ${field}. Check its mapping, or try ${field}.keyword.`);
  }

  /** Queries miss documents that were indexed since the last refresh. */
  async function refresh(stop: AbortSignal): Promise<void> {
    const { _shards } = await post("_refresh", Shards, stop);
    if (_shards.failed > 0) throw new TargetFailure("Some of its shards could not be refreshed.");
  }

  function termsOf(erased: Erased): { field: string; ids: string[] }[] {
    return (["trace", "run", "artifact"] as const).flatMap((type) => {
      const [field, ids] = [fields[type], erased[`${type}_ids`]];
      return field !== undefined && ids.length > 0 ? [{ field, ids }] : [];
    });
  }

  function queryOf(erased: Erased): object {
    const should = termsOf(erased).map(({ field, ids }) => ({ terms: { [field]: ids } }));
    return { query: { bool: { should, minimum_should_match: 1 } } };
  }

  return {
    accepts: ({ type }) => type !== "subject" && fields[type] !== undefined,
    batchSize: 1000,
    async erase(erased: Erased, stop: AbortSignal): Promise<void> {
      await refresh(stop);
      for (const { field } of termsOf(erased)) await checkField(field, stop);
      const result = await post("_delete_by_query?conflicts=proceed", Deletion, stop, queryOf(erased));
      if (result.timed_out) throw new TargetFailure("Its deletion timed out.");
      const missed = result.failures.length + result.version_conflicts;
      if (missed > 0) throw new TargetFailure(`It failed to delete ${missed} of the documents.`);
    },
    async retains(erased: Erased, stop: AbortSignal): Promise<boolean> {
      await refresh(stop);
      const { count, _shards } = await post("_count", Count, stop, queryOf(erased));
      if (_shards.failed > 0) throw new TargetFailure("Some of its shards could not be searched.");
      return count > 0;
    },
  };
}
