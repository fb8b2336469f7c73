// Two replicas on a PostgreSQL and a MinIO of their own. All of it ends with this process.
import { randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import pg from "pg";
import { spawnServer } from "../support/process.ts";
import { startMinio, startPostgres } from "../support/programs.ts";
import { s3Client } from "../support/stores.ts";
import type { Findings } from "./findings.ts";
import { startProxy } from "./proxy.ts";
import type { Random } from "./random.ts";

export const BUCKET = "vault";
/** Death by a signal, or a stack trace. */
const CRASH = /^exit null|\n +at /;
export const PATIENCE_MS = 120_000;

export type Cluster = Awaited<ReturnType<typeof startCluster>>;
export type Replica = ReturnType<typeof superviseReplica>;

/** Waits for a condition, and tells whether it came in time. */
export async function eventually(holds: () => unknown) {
  for (const deadline = performance.now() + PATIENCE_MS; !(await holds()); await sleep(100)) {
    if (performance.now() > deadline) return false;
  }
  return true;
}

export async function waitUntil(what: string, holds: () => unknown) {
  if (!(await eventually(holds))) throw new Error(`Waited ${PATIENCE_MS / 1000} s in vain until ${what}.`);
}

export async function startCluster(random: Random, findings: Findings) {
  // With these defaults a crash loses seconds of commits, unless the vault itself asks for durable ones.
  const careless = ["synchronous_commit=off", "wal_writer_delay=10s"];
  const [postgres, minio] = await Promise.all([startPostgres(careless), startMinio()]);
  const bucket = s3Client(minio);
  await bucket.makeBucket(BUCKET);
  await bucket.setBucketVersioning(BUCKET, { Status: "Enabled" });
  const proxy = await startProxy(minio.url, random);
  const env = {
    XDG_CONFIG_HOME: minio.folder,
    STRONGROOM_PORT: "0",
    STRONGROOM_LOG_LEVEL: "error",
    STRONGROOM_ROOT_KEY: randomBytes(32).toString("base64"),
    STRONGROOM_OPERATOR_KEY: randomBytes(32).toString("hex"),
    STRONGROOM_DATABASE_URL: postgres.url,
    STRONGROOM_S3_URL: `${proxy.url}/${BUCKET}`,
    STRONGROOM_S3_ACCESS_KEY: minio.accessKey,
    STRONGROOM_S3_SECRET_KEY: minio.secretKey,
  };
  const replicas = [superviseReplica(env, findings), superviseReplica(env, findings)];
  await Promise.all(replicas.map((replica) => replica.start()));

  async function query(text: string) {
    const client = new pg.Client(postgres.url);
    // The query rejects too.
    client.on("error", () => {});
    await client.connect();
    return (await client.query(text).finally(() => client.end())).rows;
  }

  return { postgres, minio, bucket, proxy, env, replicas, query };
}

function superviseReplica(env: Record<string, string>, findings: Findings) {
  let server: Awaited<ReturnType<typeof spawnServer>> | undefined;
  const signal = (name: NodeJS.Signals) => void (server && process.kill(server.pid, name));
  process.on("exit", () => signal("SIGKILL"));

  /** A server refuses to start while its database or store fails, and says so. Any other exit is a crash. */
  async function tryToStart() {
    const started = await spawnServer(env).catch(({ message }: Error) => {
      findings.expect("no replica died unless killed", !CRASH.test(message), message);
    });
    server = started || undefined;
    started?.exited.then((code) => {
      if (server !== started) return;
      server = undefined;
      findings.expect("no replica died unless killed", false, `exit ${code}: ${started.output().slice(-2000)}`);
    });
    return server;
  }

  return {
    /** Undefined while it is down. */
    url: () => server?.url,
    signal,
    start: () => waitUntil("a replica starts", () => server ?? tryToStart()),
    async stop(how: "SIGKILL" | "SIGTERM") {
      const stopping = server;
      if (!stopping) return;
      server = undefined;
      const code = await stopping.stop(how);
      const detail = `exit ${code} on ${how}: ${stopping.output().slice(-2000)}`;
      findings.expect("no replica died unless killed", code === (how === "SIGKILL" ? null : 0), detail);
    },
  };
}
