import { chmod, mkdir, readdir, rm, writeFile } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { setImmediate as yieldToSockets } from "node:timers/promises";
import { PGlite } from "@electric-sql/pglite";
import { createPgConfig } from "@electric-sql/pglite/node-postgres";
import { Kysely, PostgresDialect } from "kysely";
import pg from "pg";
import type { Logger } from "pino";
import { StrongroomError } from "../contract/errors.ts";
import type { Database, Db, Tables } from "./database.ts";
import { DurableFS } from "./durable-fs.ts";
import { LOCK_FILE, lockFolder } from "./folder-lock.ts";
import { localLocks } from "./locks.ts";
import { syncPath } from "./sync.ts";
import { keepUp } from "./upkeep.ts";

/** Present from before the first file of a new database until all of them are on disk. */
const UNFINISHED_FILE = "strongroom.unfinished";
const UPKEEP_MS = 10_000;
const PATIENCE_MS = 20_000;

/** `-F` turns syncing off, and WebAssembly's fdatasync does nothing. Reused WAL files would keep destroyed keys. */
const START = [
  ...PGlite.defaultStartParams.filter((parameter) => parameter !== "-F"),
  ...["fsync=on", "wal_sync_method=fsync", "wal_recycle=off"].flatMap((setting) => ["-c", setting]),
];

/** PostgreSQL inside this process, kept in `path`, which no other process may use meanwhile. */
export async function openEmbedded(path: string, log?: Logger): Promise<Database> {
  const folder = resolve(path);
  await mkdir(folder, { recursive: true, mode: 0o700 });
  const unlock = await lockFolder(folder);
  const pglite = await start(folder).catch(async (error: unknown) => {
    await unlock();
    throw error;
  });
  const db = connect(pglite);

  let upkeep = Promise.resolve();
  const timer = setInterval(() => {
    upkeep = upkeep.then(() => keepUp(db)).catch((err: unknown) => log?.warn({ err }, "database upkeep failed"));
  }, UPKEEP_MS).unref();

  return {
    db,
    locks: localLocks(),
    async close() {
      clearInterval(timer);
      await upkeep;
      await db.destroy();
      // Emscripten's exit sets the exit code of the whole process.
      const { exitCode } = process;
      if (!pglite.closed) await pglite.close();
      process.exitCode = exitCode;
      await unlock();
    },
  };
}

async function start(folder: string): Promise<PGlite> {
  const names = (await readdir(folder)).filter((name) => name !== LOCK_FILE && name !== UNFINISHED_FILE);
  const unfinished = (await readdir(folder)).includes(UNFINISHED_FILE);
  if (names.length > 0 && !unfinished) return resume(folder, names);

  await chmod(folder, 0o700);
  await writeFile(join(folder, UNFINISHED_FILE), "", { mode: 0o600 });
  await syncPath(folder);
  for (const name of names) await rm(join(folder, name), { recursive: true });
  const pglite = await PGlite.create({ fs: new DurableFS(folder), startParams: START });
  const made = await readdir(folder, { recursive: true });
  while (made.length > 0) await Promise.all(made.splice(0, 32).map((name) => syncPath(join(folder, name))));
  await rm(join(folder, UNFINISHED_FILE));
  await Promise.all([syncPath(folder), syncPath(dirname(folder))]);
  return pglite;
}

async function resume(folder: string, names: string[]): Promise<PGlite> {
  if (!names.includes("PG_VERSION")) {
    throw new StrongroomError(
      "misconfigured",
      `${folder} holds files but no database. Choose another STRONGROOM_DATA_DIR.`,
    );
  }
  try {
    return await PGlite.create({ fs: new DurableFS(folder), startParams: START });
  } catch (cause) {
    throw new StrongroomError(
      "damaged",
      `The embedded database in ${folder} does not start. If another version of Strongroom made it, run ` +
        "`strongroom backup` with that version and `strongroom restore` with this one. Otherwise restore a backup.",
      {},
      { cause },
    );
  }
}

/** Through pg, so that values have the same types as on a PostgreSQL server. */
function connect(pglite: PGlite): Db {
  const types = new pg.TypeOverrides();
  types.setTypeParser(pg.types.builtins.INT8, Number);
  const pool = new pg.Pool({
    ...createPgConfig(pglite),
    types,
    max: 1,
    idleTimeoutMillis: 0,
    connectionTimeoutMillis: PATIENCE_MS,
  });
  // PGlite answers without I/O, so back-to-back statements would never let the process read a socket.
  const connect = async (): Promise<pg.PoolClient> => {
    await yieldToSockets();
    return pool.connect();
  };
  return new Kysely<Tables>({ dialect: new PostgresDialect({ pool: { connect, end: () => pool.end() } }) });
}
