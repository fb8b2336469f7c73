import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { type S3Server, s3Client, startSeaweed } from "../test/support/stores.ts";
import { drive, type Rate } from "./load.ts";

/** An encrypting object store with a bucket open to unsigned requests, which spares it the cost of checking them. */
export interface Peer {
  name: string;
  server: S3Server;
  url: string;
  /** Writes `body` under new keys. */
  put(body: Buffer, connections: number, seconds: number): Promise<Rate>;
}

export const BUCKET = "direct";

async function openPeer(name: string, server: S3Server): Promise<Peer> {
  const client = s3Client(server);
  await client.makeBucket(BUCKET);
  const Action = ["s3:GetObject", "s3:PutObject"];
  const Statement = [{ Effect: "Allow", Principal: "*", Action, Resource: [`arn:aws:s3:::${BUCKET}/*`] }];
  await client.setBucketPolicy(BUCKET, JSON.stringify({ Version: "2012-10-17", Statement }));
  const { url } = server;
  return {
    name,
    server,
    url,
    put: (body, connections, seconds) =>
      drive({ url, method: "PUT", requests: [{ path: `/${BUCKET}/{n}`, body }], status: 200, connections, seconds }),
  };
}

export async function minioPeer(server: S3Server): Promise<Peer> {
  const peer = await openPeer("MinIO", server);
  await s3Client(server).setBucketEncryption(BUCKET);
  const written = await fetch(`${peer.url}/${BUCKET}/probe`, { method: "PUT", body: "probe" });
  if (written.headers.get("x-amz-server-side-encryption") !== "AES256") throw new Error("MinIO does not encrypt.");
  return peer;
}

/** Some starts of SeaweedFS spin a core while idle. */
export async function seaweedPeer(): Promise<Peer> {
  for (let start = 0; start < 5; start++) {
    const server = await startSeaweed({ encrypt: true, unsigned: true });
    const peer = await openPeer("SeaweedFS", server);
    const before = cpuTicks(server.pid);
    await sleep(1000);
    if (cpuTicks(server.pid) - before < 20) return peer;
    await server.stop();
  }
  throw new Error("SeaweedFS is busy while idle, so a comparison would be unfair.");
}

function cpuTicks(pid: number): number {
  const fields = readFileSync(`/proc/${pid}/stat`, "utf8").split(" ");
  return Number(fields[13]) + Number(fields[14]);
}
