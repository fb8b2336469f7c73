import fc from "fast-check";
import { expect, test } from "vitest";
import { z } from "zod";
import { ArtifactMeta } from "../../src/contract/artifacts.ts";
import { ok, onServers, useVault } from "../support/vault.ts";
import { arbitraryFor, type Known, ODD_TEXT, rarely, spoil } from "./generate.ts";

const vault = useVault();
const RUNS = Number(process.env.FUZZ_RUNS ?? (onServers ? 48 : 10));
const SEED = Number(process.env.FUZZ_SEED ?? 9);
const META = z.toJSONSchema(ArtifactMeta, { io: "input" });
const ROLES = ["writer", "resumer", "responder", "security", "approver", "auditor", "privacy", "admin"];
const READ_HEADERS = ["range", "if-range", "cookie", "origin", "traceparent", "content-type", "content-encoding"];

/** Real things for the generated requests to name, so that they get past the first look-up. */
async function setScene() {
  const t = await vault.tenant();
  const newCallers = () =>
    Promise.all([t.person(...ROLES), t.service("writer", "resumer", "auditor", "privacy", "admin")]);
  const callers = await newCallers();
  const [person, service] = callers;
  const artifact = await service.store("content", { trace_id: "ab".repeat(16) });
  const spare = await service.store("spare", { run_id: "run_2" });
  const grant = await t.grant(person, { run_ids: ["run_1"] });
  const request = { role: "responder", reason: "Why", duration_seconds: 60, scope: { run_ids: ["run_1"] } };
  const pending = ok(await (await t.person("responder")).post("/v1/grants", request));
  const known: Known = {
    artifact: [artifact],
    run: ["run_1", "run_2"],
    trace: ["ab".repeat(16)],
    grant: [grant.id, pending.id],
    hold: [ok(await person.post("/v1/holds", { artifact_id: artifact, reason: "Why" })).id],
    erasure: [ok(await person.post("/v1/erasures", { artifact_id: spare, reason: "Why" })).id],
    principal: [(await t.service("writer")).id],
    // Another, since the operator can end its admin's keys.
    tenant: [(await vault.tenant()).name],
    role: ["security", "writer"],
  };
  await vault.work(/audit/);
  return { callers, newCallers, known };
}

const present = (fields: object) => Object.entries(fields).filter(([, value]) => value !== undefined);
const asText = (value: unknown) => (typeof value === "string" ? value : (JSON.stringify(value) ?? ""));
const inUrl = (value: unknown) =>
  [...Buffer.from(asText(value).slice(0, 3000))].map((byte) => `%${byte.toString(16).padStart(2, "0")}`).join("");
const inHeader = (value: unknown) =>
  Buffer.from(asText(value).slice(0, 3000))
    .toString("latin1")
    .replace(/[^ -~\x80-\xff]/g, "");

function requestsFor(document: any, path: string, operation: any, known: Known) {
  const of = (schema: any, name: string) => arbitraryFor(document, schema, known, name);
  const parameters = (place: string) => {
    const own = (operation.parameters ?? []).filter((parameter: any) => parameter.in === place);
    const fields = own.map(({ name, schema, required }: any) => {
      // A path's `id` is of the kind that the segment before it names.
      const hint = place === "path" ? path.split(`/{${name}}`)[0]!.split("/").at(-1) : name;
      const values = of(name === "Artifact-Meta" ? META : schema, hint);
      return [name, required ? values : rarely(values)];
    });
    return fc.record<Record<string, unknown>>(Object.fromEntries(fields));
  };
  const content = Object.entries<any>(operation.requestBody?.content ?? {});
  const bodies = content.map(([type, { schema }]) =>
    fc.record({ type: fc.constant(type), value: schema.format === "binary" ? fc.jsonValue() : of(schema, "") }),
  );
  const wellFormed = fc.record({
    path: parameters("path"),
    query: parameters("query"),
    header: parameters("header"),
    body: bodies.length ? fc.oneof(...bodies) : fc.constant(undefined),
  });
  const stray = fc.dictionary(fc.constantFrom(...READ_HEADERS), ODD_TEXT, { maxKeys: 1 });
  return fc
    .tuple(spoil(wellFormed), fc.noBias(fc.nat(11)), fc.uint8Array(), stray)
    .map(([request, dice, bytes, strayHeaders]) => {
      const headers = { "content-type": request.body?.type, ...request.header, ...(dice < 2 && strayHeaders) };
      const query = present(request.query).map(([name, value]) => `${inUrl(name)}=${inUrl(value)}`);
      return {
        url: `${path.replace(/{(\w+)}/g, (_, name) => (dice === 2 ? "%ff%" : inUrl(request.path[name])))}?${query.join("&")}`,
        headers: Object.fromEntries(present(headers).map(([name, value]) => [name, inHeader(value)])),
        body: request.body && ((dice === 3 && bytes) || JSON.stringify(request.body.value)),
      };
    });
}

test("no route answers generated bad input with a server error", { timeout: 600_000 }, async () => {
  const document = ok(await vault.anonymous.get("/openapi.json"));
  const { callers, newCallers, known } = await setScene();
  const faults: string[] = [];
  const accepted = new Set<string>();
  let operations = 0;

  for (const [path, methods] of Object.entries<any>(document.paths)) {
    for (const [method, operation] of Object.entries<any>(methods)) {
      const asOperator = operation.security.some((scheme: object) => "operator" in scheme);
      const samples = fc.sample(requestsFor(document, path, operation, known), {
        seed: SEED + operations++,
        numRuns: RUNS,
      });
      // These may end the caller's own credential.
      const clients = /tokens|session|password/.test(path) ? await newCallers() : callers;
      for (const [index, { url, ...init }] of samples.entries()) {
        const client = asOperator ? vault.operator : clients[index % 3 === 2 ? 1 : 0]!;
        const { status, text } = await client.request(url, { method: method.toUpperCase(), ...init });
        if (status < 300) accepted.add(`${method} ${path}`);
        if (status >= 500) faults.push(`${method} ${path} ${JSON.stringify({ url, ...init }).slice(0, 900)}: ${text}`);
      }
    }
  }

  expect(faults).toEqual([]);
  // The input is near enough to valid to reach the code behind the validation, and the callers stay signed in.
  expect(accepted.size).toBeGreaterThan(operations / 2);
  for (const caller of callers) ok(await caller.get("/v1/erasures"));
  await vault.work();
  expect(vault.logs.filter((line) => JSON.parse(line).level >= 50)).toEqual([]);
  ok(await vault.anonymous.get("/readyz"));
});
