import { randomBytes } from "node:crypto";
import { cpSync, rmSync } from "node:fs";
import { join } from "node:path";
import pg from "pg";
import { scratchFolder } from "./scratch.ts";

/** Whether the suites run on real PostgreSQL and S3, rather than embedded. */
export const onServers = process.env.TEST_DATABASE_URL !== undefined;

async function asSuperuser(statement: string) {
  const client = new pg.Client(process.env.TEST_DATABASE_URL);
  await client.connect();
  await client.query(statement).finally(() => client.end());
}

/** The settings of a new, empty vault. */
export async function newStorage({ embedded = !onServers, migrated = false } = {}) {
  const folder = scratchFolder();
  const name = `t${randomBytes(8).toString("hex")}`;
  const env: Record<string, string | undefined> = {
    XDG_CONFIG_HOME: join(folder, "config"),
    STRONGROOM_PORT: "0",
    STRONGROOM_DATA_DIR: join(folder, "data"),
    STRONGROOM_ROOT_KEY: randomBytes(32).toString("base64"),
    STRONGROOM_OPERATOR_KEY: randomBytes(32).toString("hex"),
  };
  if (embedded) {
    const template = migrated ? process.env.TEST_DB_MIGRATED : process.env.TEST_DB_TEMPLATE;
    cpSync(template!, join(folder, "data/db"), { recursive: true });
  } else {
    await asSuperuser(`create database ${name}`);
    env.STRONGROOM_DATABASE_URL = Object.assign(new URL(process.env.TEST_DATABASE_URL!), { pathname: name }).href;
    env.STRONGROOM_S3_URL = `${process.env.TEST_S3_URL}/${name}`;
    env.STRONGROOM_S3_ACCESS_KEY = process.env.TEST_S3_ACCESS_KEY;
    env.STRONGROOM_S3_SECRET_KEY = process.env.TEST_S3_SECRET_KEY;
  }
  return {
    env,
    folder,
    async remove() {
      if (!embedded) await asSuperuser(`drop database ${name} with (force)`);
      rmSync(folder, { recursive: true, force: true });
    },
  };
}
