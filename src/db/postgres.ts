import type { Socket } from "node:net";
import { Kysely, PostgresDialect } from "kysely";
import pg from "pg";
import type { Logger } from "pino";
import type { Database, Tables } from "./database.ts";
import { type Locks, localLocks } from "./locks.ts";

const PATIENCE_MS = 5000;
/** A connection in use that is silent for this long has lost its server. */
const SILENCE_MS = 120_000;

export function openPostgres(url: string, log: Logger): Database {
  const types = new pg.TypeOverrides();
  types.setTypeParser(pg.types.builtins.INT8, Number);
  const config: pg.PoolConfig = {
    connectionString: url,
    application_name: "strongroom",
    types,
    keepAlive: true,
    keepAliveInitialDelayMillis: 10_000,
    connectionTimeoutMillis: PATIENCE_MS,
    statement_timeout: PATIENCE_MS,
    idle_in_transaction_session_timeout: SILENCE_MS,
    // A reference means stored, whatever the server's default. Compiling short statements only slows them.
    options: "-c jit=off -c synchronous_commit=on",
  };
  const pool = new pg.Pool({ ...config, max: 16, idleTimeoutMillis: 60_000 });
  const socketOf = (client: pg.PoolClient): Socket => (client as unknown as pg.Client).connection.stream as Socket;
  pool.on("error", (error) => log.warn({ err: error }, "an idle database connection broke"));
  pool.on("connect", (client) => {
    // The statement in progress, or the next, rejects. Without a listener the event would end the process.
    client.on("error", () => {});
    socketOf(client).on("timeout", () => socketOf(client).destroy());
  });
  pool.on("acquire", (client) => socketOf(client).setTimeout(SILENCE_MS));
  pool.on("release", (_error, client) => socketOf(client).setTimeout(0));

  const db = new Kysely<Tables>({ dialect: new PostgresDialect({ pool }) });
  const locks = sessionLocks(config);
  return {
    db,
    locks,
    async close() {
      await Promise.all([db.destroy(), locks.close()]);
    },
  };
}

interface Session {
  client: pg.Client;
  connected: Promise<unknown>;
  ended: AbortController;
}

/** Advisory locks on one connection of their own, so that a replica's death frees them. */
function sessionLocks(config: pg.ClientConfig): Locks & { close(): Promise<void> } {
  const local = localLocks();
  let current: Session | undefined;
  let turn: Promise<unknown> = Promise.resolve();

  function connect(): Session {
    const client = new pg.Client({ ...config, query_timeout: PATIENCE_MS });
    const session = { client, connected: client.connect(), ended: new AbortController() };
    client.on("error", () => void end(session));
    return session;
  }

  async function end(session: Session): Promise<void> {
    if (current === session) current = undefined;
    session.ended.abort();
    await session.client.end();
  }

  /** After a failure it is unknown which locks the session holds, so it is ended and all of them are lost. */
  function call(session: Session, lockFunction: string, name: string): Promise<boolean> {
    const answer = turn.then(async () => {
      await session.connected;
      const { rows } = await session.client.query(`select ${lockFunction}(hashtextextended($1, 2)) as ok`, [name]);
      return rows[0].ok;
    });
    turn = answer.catch(() => void end(session));
    return answer;
  }

  return {
    tryWith: (name, work) =>
      local.tryWith(name, async () => {
        current ??= connect();
        const session = current;
        if (!(await call(session, "pg_try_advisory_lock", name))) return undefined;
        try {
          return await work(session.ended.signal);
        } finally {
          await call(session, "pg_advisory_unlock", name).catch(() => {});
        }
      }),
    async close() {
      if (current) await end(current);
    },
  };
}
