// The S3 servers that the object store is tested on.
import { randomBytes } from "node:crypto";
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { Client } from "minio";
import { answers, type Daemon, findProgram, freePorts, run, startDaemon } from "./daemon.ts";
import { scratchFolder } from "./scratch.ts";

/** `url` names no bucket. The region is us-east-1. */
export type S3Server = Daemon & S3Account;

export interface S3Account {
  url: string;
  accessKey: string;
  secretKey: string;
}

function newAccount(port: number | undefined): S3Account {
  const hex = (bytes: number) => randomBytes(bytes).toString("hex");
  return { url: `http://127.0.0.1:${port}`, accessKey: `GK${hex(12)}`, secretKey: hex(32) };
}

export function s3Client({ url, accessKey, secretKey }: S3Account): Client {
  const { hostname, port } = new URL(url);
  const retryOptions = { disableRetry: true };
  return new Client({
    endPoint: hostname,
    port: Number(port),
    useSSL: false,
    region: "us-east-1",
    accessKey,
    secretKey,
    retryOptions,
  });
}

/** With a KMS key, so that a bucket can be given SSE-S3. */
export async function startMinio(): Promise<S3Server> {
  const [port] = await freePorts(1);
  const account = newAccount(port);
  const daemon = await startDaemon({
    folder: scratchFolder("minio"),
    command: await findProgram("core", "minio"),
    args: ["server", "data", "--quiet", "--address", `127.0.0.1:${port}`],
    env: {
      MINIO_ROOT_USER: account.accessKey,
      MINIO_ROOT_PASSWORD: account.secretKey,
      MINIO_KMS_SECRET_KEY: `test:${randomBytes(32).toString("base64")}`,
      MINIO_UPDATE: "off",
      MINIO_BROWSER: "off",
    },
    ready: () => answers(`${account.url}/minio/health/cluster`).then(() => s3Client(account).listBuckets()),
  });
  return Object.assign(daemon, account);
}

export async function startSeaweed({ encrypt = false, unsigned = false } = {}): Promise<S3Server> {
  const folder = scratchFolder("seaweed");
  const listeners = ["s3", "master", "volume", "filer"].flatMap((part) => [`${part}.port`, `${part}.port.grpc`]);
  const ports = await freePorts(listeners.length);
  const account = newAccount(ports[0]);
  const credentials = [{ accessKey: account.accessKey, secretKey: account.secretKey }];
  const identities = [{ name: "test", credentials, actions: ["Admin", "Read", "Write", "List", "Tagging"] }];
  if (unsigned) identities.push({ name: "anonymous", credentials: [], actions: ["Read", "Write"] });
  await writeFile(join(folder, "s3.json"), JSON.stringify({ identities }));
  const client = s3Client(account);
  const daemon = await startDaemon({
    folder,
    command: await findProgram("extra", "weed"),
    args: [
      ..."server -dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false -s3 -s3.port.iceberg=0".split(" "),
      ..."-s3.config=s3.json -volume.max=100 -master.volumeSizeLimitMB=1024".split(" "),
      ...listeners.map((flag, index) => `-${flag}=${ports[index]}`),
      `-s3.encryptVolumeData=${encrypt}`,
    ],
    // For its first 15 s or so it can give volumes to one bucket only, and writes to any other hang.
    async ready() {
      for (const bucket of ["ready-1", "ready-2"]) {
        if (!(await client.bucketExists(bucket))) await client.makeBucket(bucket);
        await client.putObject(bucket, "ready", randomBytes(4096));
      }
    },
  });
  return Object.assign(daemon, account);
}

/** With the configuration and the set-up script of docker-compose.yml. Only the paths and ports differ. */
export async function startGarage(): Promise<S3Server> {
  const command = await findProgram("extra", "garage");
  const folder = scratchFolder("garage");
  const [port, rpc] = await freePorts(2);
  const account = newAccount(port);
  const config = (await readFile(new URL("../../deploy/garage.toml", import.meta.url), "utf8"))
    .replaceAll("/var/lib/garage", folder)
    .replaceAll("127.0.0.1:3901", `127.0.0.1:${rpc}`)
    .replace("0.0.0.0:3900", `127.0.0.1:${port}`);
  await writeFile(join(folder, "garage.toml"), config);
  const env = {
    GARAGE_CONFIG_FILE: join(folder, "garage.toml"),
    GARAGE_RPC_SECRET: randomBytes(32).toString("hex"),
    S3_ACCESS_KEY: account.accessKey,
    S3_SECRET_KEY: account.secretKey,
  };
  const script = new URL("../../deploy/garage-setup.sh", import.meta.url).pathname;
  const daemon = await startDaemon({
    folder,
    command,
    args: ["server"],
    env,
    async ready() {
      await run("sh", [script], { env: { ...env, PATH: `${join(command, "..")}:${process.env.PATH}` } });
      await s3Client(account).listBuckets();
    },
  });
  return Object.assign(daemon, account);
}
