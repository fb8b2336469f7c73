import { sql } from "kysely";
import type { Denials } from "../audit/denials.ts";
import { type ActorEvent, recordAll } from "../audit/record.ts";
import { admit } from "../catalog/admission.ts";
import { toReference } from "../catalog/reference.ts";
import type { Codec } from "../catalog/tables.ts";
import type { ArtifactEvent, Reference } from "../contract/artifacts.ts";
import { StrongroomError } from "../contract/errors.ts";
import { type Db, NOW } from "../db/database.ts";
import { codeOf } from "../db/failures.ts";
import { shareTenants } from "../db/locks.ts";
import type { Caller } from "../identity/caller.ts";
import type { Keyring, Wrapper } from "../keyring/keyring.ts";
import type { Policy } from "../policy/policy.ts";
import { contentHash, type Draft } from "./draft.ts";
import { type Secret, wrapSecret } from "./envelope.ts";
import { isPack } from "./layout.ts";
import { answerRepeat, type Earlier, findEarlier } from "./repeats.ts";

export interface CommitDeps {
  db: Db;
  keyring: Keyring;
  policy: Policy;
  denials: Denials;
}

/** An upload whose ciphertext is in the bucket. */
export interface Entry {
  draft: Draft;
  secret: Secret;
  size: number;
  codec: Codec;
  object: { id: string; size: number };
  offset: number;
  length: number;
}

export type Outcome = Reference | StrongroomError;

export interface Committed {
  /** An entry has none if its tenant was locked, by an erasure say. It must then be sent again. */
  outcomes: Map<Entry, Outcome>;
  /** The objects that a row now names. */
  named: Set<string>;
}

/** Another replica took an idempotency key first, or the two waited on each other for one. */
const RACE_CODES = ["23505", "40P01"];
const MOST_TRIES = 5;

/** Commits the rows and events of a whole group in one transaction. One refused entry fails no other. */
export async function commit(deps: CommitDeps, entries: Entry[], deadline: number): Promise<Committed> {
  for (let tries = 1; ; tries++) {
    try {
      return await deps.db.transaction().execute(async (trx) => {
        const committed = await commitIn(trx, deps, entries);
        if (performance.now() > deadline) throw new StrongroomError("unavailable", "Storing took too long. Try again.");
        return committed;
      });
    } catch (error) {
      if (tries === MOST_TRIES || !RACE_CODES.includes(codeOf(error))) throw error;
    }
  }
}

async function commitIn(trx: Db, deps: CommitDeps, all: Entry[]): Promise<Committed> {
  const tenants = [...new Set(all.map((entry) => entry.draft.tenant))];
  const locked = await shareTenants(trx, tenants);
  const entries = all.filter((entry) => !locked.has(entry.draft.tenant));
  const drafts = entries.map((entry) => entry.draft);
  const termsOf = await readTerms(trx, deps.keyring, tenants);
  const earlier = await findEarlier(trx, drafts);
  const refusals = await admit(trx, drafts);

  const outcomes = new Map<Entry, Outcome>();
  const stored: { entry: Entry; row: Earlier }[] = [];
  const denied: ActorEvent[] = [];
  for (const [index, entry] of entries.entries()) {
    const { draft } = entry;
    const first = earlier.get(draft.idempotency);
    const refusal = refusals[index];
    if (first) {
      outcomes.set(entry, answerRepeat(first, draft, entry.secret.sha256));
    } else if (refusal) {
      outcomes.set(entry, refusal);
      const event = refusalEvent(draft.run_id, refusal, deps.policy);
      if (deps.denials.admit(draft.caller, event)) denied.push({ actor: draft.caller, event });
    } else {
      const row = rowOf(entry, termsOf(draft.tenant));
      if (draft.idempotency) earlier.set(draft.idempotency, row);
      stored.push({ entry, row });
      outcomes.set(entry, toReference(row));
    }
  }

  const objects = new Map(stored.map(({ entry, row }) => [row.object_id, { ...entry.object, row }]));
  for (const { id, size, row } of objects.values()) if (!isPack(id)) await claimSeries(trx, id, size, row.expires_at);
  if (stored.length) await insert(trx, stored, [...objects.values()]);
  await recordAll(trx, [...writeEvents(stored, deps.policy), ...denied]);
  return { outcomes, named: new Set(objects.keys()) };
}

export function refusalEvent(
  runId: string,
  { code, facts }: StrongroomError,
  policy: Policy,
): ArtifactEvent & { outcome: "denied" } {
  const reason_code = facts.reason_code ?? code;
  return { action: "artifact.write", outcome: "denied", run_ids: [runId], reason_code, policy_version: policy.version };
}

interface Terms {
  now: Date;
  key_version: number;
  wrapper: Wrapper;
}

/** Read under the tenants' locks, so that no row is wrapped with a key version that is being retired. */
async function readTerms(trx: Db, keyring: Keyring, tenants: string[]): Promise<(tenant: string) => Terms> {
  const { rows } = await sql<{ name: string; key_version: number; now: Date }>`
    select name, key_version, ${NOW} as now from tenants where name = any (${tenants})`.execute(trx);
  const terms = new Map<string, Terms>();
  for (const { name, key_version, now } of rows) {
    terms.set(name, { now, key_version, wrapper: await keyring.wrapper(trx, name, key_version) });
  }
  return (tenant) => terms.get(tenant) as Terms;
}

function rowOf({ draft, secret, size, codec, object, offset, length }: Entry, terms: Terms): Earlier {
  const row: Earlier = {
    id: draft.id,
    tenant: draft.tenant,
    run_id: draft.run_id,
    trace_id: draft.trace_id,
    span_id: draft.span_id,
    kind: draft.kind,
    sensitivity: draft.sensitivity,
    content_type: draft.content_type,
    uploader_id: draft.caller.id,
    size,
    hash: contentHash(draft.keys, draft, secret.sha256),
    subjects: draft.subjects,
    derived_from: draft.derived_from,
    idempotency: draft.idempotency,
    ttl_seconds: draft.ttl_seconds,
    created_at: terms.now,
    expires_at: new Date(terms.now.getTime() + draft.retentionSeconds * 1000),
    object_id: object.id,
    object_offset: offset,
    stored_length: length,
    codec,
    key_version: terms.key_version,
    wrapped_key: null,
    state: "stored",
  };
  row.wrapped_key = wrapSecret(terms.wrapper, row, secret);
  return row;
}

async function claimSeries(trx: Db, id: string, size: number, expires_at: Date): Promise<void> {
  const claimed = await trx
    .updateTable("objects")
    .set({ state: "stored", size, expires_at })
    .where("id", "=", id)
    .where("state", "=", "writing")
    .executeTakeFirst();
  if (!claimed.numUpdatedRows) throw new StrongroomError("unavailable", "The upload took too long. Try again.");
}

const COLUMNS =
  sql.raw(`id, tenant, run_id, trace_id, span_id, kind, sensitivity, content_type, uploader_id, size, hash,
  subjects, derived_from, idempotency, ttl_seconds, created_at, expires_at, object_id, object_offset, stored_length,
  codec, key_version, wrapped_key`);

async function insert(
  trx: Db,
  stored: { row: Earlier }[],
  objects: { id: string; size: number; row: Earlier }[],
): Promise<void> {
  const packs = objects.flatMap(({ id, size, row }) => (isPack(id) ? { id, size, expires_at: row.expires_at } : []));
  const rows = stored.map(({ row }) => ({
    ...row,
    hash: `\\x${row.hash.toString("hex")}`,
    wrapped_key: `\\x${row.wrapped_key?.toString("hex")}`,
  }));
  await sql`
    with packs as (
      insert into objects (id, kind, state, size, expires_at)
      select id, 'pack', 'stored', size, expires_at from json_populate_recordset(null::objects, ${JSON.stringify(packs)}))
    insert into artifacts (${COLUMNS})
    select ${COLUMNS} from json_populate_recordset(null::artifacts, ${JSON.stringify(rows)})`.execute(trx);
}

/** One event for each request and run. */
function writeEvents(stored: { entry: Entry }[], policy: Policy): ActorEvent[] {
  const events: ActorEvent[] = [];
  const open = new Map<Caller, Map<string, string[]>>();
  for (const { entry } of stored) {
    const { caller, run_id, id, reason_code } = entry.draft;
    const runs = open.get(caller) ?? new Map<string, string[]>();
    open.set(caller, runs);
    const known = runs.get(run_id);
    if (known && known.length < 1000) {
      known.push(id);
      continue;
    }
    const artifact_ids = [id];
    runs.set(run_id, artifact_ids);
    const event = { artifact_ids, run_ids: [run_id], reason_code, policy_version: policy.version };
    events.push({ actor: caller, event: { action: "artifact.write", ...event } });
  }
  return events;
}
