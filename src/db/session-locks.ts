import pg from "pg";
import { type Locks, localLocks } from "./locks.ts";

interface Session {
  client: pg.Client;
  connected: Promise<unknown>;
  ended: AbortController;
}

/** Advisory locks on one connection of their own, so that a replica's death frees them. */
export function sessionLocks(config: pg.ClientConfig): Locks & { close(): Promise<void> } {
  const local = localLocks();
  let current: Session | undefined;
  let turn: Promise<unknown> = Promise.resolve();

  function connect(): Session {
    const client = new pg.Client(config);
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
