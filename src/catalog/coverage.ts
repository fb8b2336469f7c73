import { type RawBuilder, sql } from "kysely";
import type { Scope } from "./tables.ts";

const COLUMNS = { run: "run_id", trace: "trace_id", artifact: "id" };

/** Whether the row of `artifacts` lies in the scope. A subject covers the subjectless artifacts of its traces. */
export function within(tenant: string, { type, id }: { type: Scope; id: string }): RawBuilder<boolean> {
  if (type !== "subject") return sql`tenant = ${tenant} and ${sql.ref(COLUMNS[type])} = ${id}`;
  const named = sql`subjects @> ${[id]}`;
  return sql`tenant = ${tenant} and (${named} or subjects is null and trace_id = any (array(
    select distinct trace_id from artifacts where ${named} and trace_id is not null)))`;
}
