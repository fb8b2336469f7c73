import type { Socket } from "node:net";
import { Kysely, PostgresDialect, type PostgresPool, type PostgresPoolClient } from "kysely";
import pg from "pg";
import type { Logger } from "pino";
import type { Database, Tables } from "./database.ts";
import { sessionLocks } from "./session-locks.ts";

const PATIENCE_MS = 5000;
/** A connection in use that is silent for this long has lost its server. */
const SILENCE_MS = 120_000;
/** A plan made while a table is small must still do once it is large, so it may only look rows up by an index. */
const PLAN_ONCE =
  "-c plan_cache_mode=force_generic_plan -c enable_seqscan=off -c enable_hashjoin=off -c enable_mergejoin=off";

export function openPostgres(url: string, log: Logger): Database {
  const types = new pg.TypeOverrides();
  types.setTypeParser(pg.types.builtins.INT8, Number);
  const { connectionString, options } = takeOptions(url);
  const config: pg.PoolConfig = {
    connectionString,
    application_name: "strongroom",
    types,
    keepAlive: true,
    keepAliveInitialDelayMillis: 10_000,
    connectionTimeoutMillis: PATIENCE_MS,
    statement_timeout: PATIENCE_MS,
    idle_in_transaction_session_timeout: SILENCE_MS,
    // A reference means stored, whatever the server's default. Compiling short statements only slows them.
    options: `${options} -c jit=off -c synchronous_commit=on`.trim(),
  };
  const general = openPool({ ...config, max: 16 }, log);
  const planned = openPool({ ...config, max: 8, options: `${config.options} ${PLAN_ONCE}` }, log);
  const db = new Kysely<Tables>({ dialect: new PostgresDialect({ pool: general }) });
  const prepared = new Kysely<Tables>({ dialect: new PostgresDialect({ pool: preparing(planned) }) });
  const locks = sessionLocks({ ...config, query_timeout: PATIENCE_MS });
  return {
    db,
    prepared,
    locks,
    async close() {
      await Promise.all([db.destroy(), prepared.destroy(), locks.close()]);
    },
  };
}

/** Left in the URL, its `options` would replace ours. */
function takeOptions(url: string): { connectionString: string; options: string } {
  const [address, ...rest] = url.split("?");
  const query = new URLSearchParams(rest.join("?"));
  const options = query.get("options");
  if (options === null) return { connectionString: url, options: "" };
  query.delete("options");
  return { connectionString: `${address}?${query}`, options };
}

function openPool(config: pg.PoolConfig, log: Logger): pg.Pool {
  const pool = new pg.Pool({ ...config, idleTimeoutMillis: 60_000 });
  const socketOf = (client: pg.PoolClient): Socket => (client as unknown as pg.Client).connection.stream as Socket;
  pool.on("error", (error) => log.warn({ err: error }, "an idle database connection broke"));
  pool.on("connect", (client) => {
    // The statement in progress, or the next, rejects. Without a listener the event would end the process.
    client.on("error", () => {});
    socketOf(client).on("timeout", () => socketOf(client).destroy());
  });
  pool.on("acquire", (client) => socketOf(client).setTimeout(SILENCE_MS));
  pool.on("release", (_error, client) => socketOf(client).setTimeout(0));
  return pool;
}

/** Gives each statement a name, under which a connection keeps its plan. */
function preparing(pool: pg.Pool): PostgresPool {
  const names = new Map<string, string>();
  let named = 0;
  return {
    async connect() {
      const client = await pool.connect();
      function query(text: string, values: unknown[]): Promise<unknown> {
        const name = names.get(text) ?? `s${++named}`;
        names.set(text, name);
        return client.query({ name, text, values }).catch((error: pg.DatabaseError) => {
          // A newer replica's migration has changed the statement's columns. Nothing of it has run.
          if (error.routine !== "RevalidateCachedQuery") throw error;
          names.delete(text);
          return query(text, values);
        });
      }
      return { query, release: client.release } as PostgresPoolClient;
    },
    end: () => pool.end(),
  };
}
