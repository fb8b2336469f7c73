import { afterAll, expect, test } from "vitest";
import { startOpenSearch } from "../support/programs.ts";
import { useVault } from "../support/vault.ts";
import { openOffice, traceId } from "./office.ts";

const server = await startOpenSearch();
afterAll(() => server.stop());

const target = { name: "spans", type: "opensearch", url: server.url, index: "spans-*", trace_field: "traceId" };
const vault = useVault({
  config: {
    tenants: {
      acme: { erase_from: [{ ...target, run_field: "attributes.run" }] },
      mistaken: {
        erase_from: [
          { ...target, name: "a-index", index: "span-*" },
          { ...target, name: "b-field", trace_field: "traceID" },
          { ...target, name: "c-text", trace_field: "message" },
          { ...target, name: "d-blocked", index: "frozen" },
        ],
      },
    },
  },
});

async function call(method: string, path: string, body?: object): Promise<any> {
  const headers = { "content-type": "application/json" };
  const response = await fetch(`${server.url}/${path}`, { method, headers, body: JSON.stringify(body) });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

/** It never refreshes by itself, so new documents are hidden from queries. */
function createIndex(name: string) {
  const keyword = { type: "keyword" };
  const properties = { traceId: keyword, message: { type: "text" }, attributes: { properties: { run: keyword } } };
  return call("PUT", name, { settings: { refresh_interval: -1, number_of_replicas: 0 }, mappings: { properties } });
}

test("documents of wholly erased traces and runs are verified gone, unrefreshed ones too", async () => {
  const o = await openOffice(vault, "acme");
  const [own, shared] = [traceId(), traceId()];
  await o.pack(
    { run_id: "own", trace_id: own, subjects: ["user-1"] },
    { trace_id: shared, subjects: ["user-1"] },
    { trace_id: shared, subjects: ["user-2"] },
  );
  await Promise.all(["spans-1", "spans-2"].map(createIndex));
  await call("POST", "spans-1/_doc", { traceId: own });
  await call("POST", "spans-2/_doc", { traceId: traceId(), attributes: { run: "own" } });
  await call("POST", "spans-2/_doc", { traceId: shared, attributes: { run: "run_1" } });

  const erasure = await o.settle(await o.erase({ subject: "user-1" }));

  expect(erasure).toMatchObject({ state: "completed", targets: [{ state: "verified" }] });
  await call("POST", "spans-*/_refresh");
  expect((await call("POST", "spans-*/_search")).hits.hits).toMatchObject([{ _source: { traceId: shared } }]);
});

test("a wrong index, a wrong field or a blocked index never passes for a deletion", async () => {
  const o = await openOffice(vault, "mistaken");
  const trace_id = traceId();
  await Promise.all(["spans-3", "frozen"].map(createIndex));
  await call("POST", "frozen/_doc", { traceId: trace_id });
  await call("PUT", "frozen/_settings", { "blocks.write": true });

  const { targets } = await o.settle(await o.erase({ trace_id }));

  const errors = [/no such index/, /no keyword field traceID/, /no keyword field message/, /HTTP 403/];
  expect(targets).toMatchObject(errors.map((error) => ({ state: "pending", error: expect.stringMatching(error) })));
});
