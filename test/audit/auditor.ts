import { expect } from "vitest";
import type { EventPage } from "../../src/contract/audit.ts";
import type { AuditEvent, EventDraft } from "../../src/contract/events.ts";
import { verifyLog } from "../../src/proofs/log.ts";

type Query = Record<string, string | number | boolean | undefined>;

/** The audit routes, as someone with the `auditor` role calls them. */
export function auditorAt(vault: { url: string }, token: string, base = "/v1/audit") {
  function get(path: string, query: Query = {}): Promise<Response> {
    const given = Object.entries(query).flatMap(([name, value]) => (value === undefined ? [] : [[name, `${value}`]]));
    const search = new URLSearchParams(Object.fromEntries(given));
    return fetch(`${vault.url}${base}/${path}?${search}`, { headers: { authorization: `Bearer ${token}` } });
  }

  async function text(path: string, query?: Query): Promise<string> {
    const response = await get(path, query);
    const body = await response.text();
    expect(response.status, body).toBe(200);
    return body;
  }

  const json = async <Answer>(path: string, query?: Query): Promise<Answer> => JSON.parse(await text(path, query));

  /** Every page of a query. */
  async function events(query: Query = {}): Promise<AuditEvent[]> {
    const { items, next_cursor } = await json<EventPage>("events", { limit: 1000, ...query });
    return next_cursor === null ? items : [...items, ...(await events({ ...query, cursor: next_cursor }))];
  }

  /** Exports the log, and verifies it offline. */
  async function verified(previous?: string): Promise<{ key: string; checkpoint: string; lines: string[] }> {
    const key = await text("key");
    const checkpoint = await text("checkpoint");
    const log = await text("export", { size: checkpoint.split("\n")[1] });
    await verifyLog({ key, checkpoint, previous, log: [Buffer.from(log)] });
    return { key, checkpoint, lines: log.split("\n").slice(0, -1) };
  }

  return { get, text, json, events, verified };
}

/** Uploads' events in one run, numbered from `first` in `count`. */
export function writes(length: number, first = 0): EventDraft[] {
  return Array.from({ length }, (_, place) => {
    const count = first + place;
    return { action: "artifact.write", artifact_ids: [`art_${count}`], run_ids: ["numbered"], count };
  });
}

export function upTo(length: number): number[] {
  return Array.from({ length }, (_, number) => number);
}
