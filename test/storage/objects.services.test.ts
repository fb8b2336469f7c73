import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { type AddressInfo, connect, createServer } from "node:net";
import { join } from "node:path";
import { pipeline } from "node:stream";
import { createServer as createTlsServer } from "node:tls";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { openS3Store } from "../../src/objects/s3.ts";
import { unique } from "../support/client.ts";
import { run } from "../support/daemon.ts";
import { findProgram, type S3Server, startGarage, startMinio, startSeaweed } from "../support/programs.ts";
import { s3Client } from "../support/stores.ts";
import { keysIn, storeSuite } from "./store-suite.ts";

const MORE_THAN_A_PAGE = 1010;

/** Passes connections on to the server. Each piece of a request goes through `change` first. */
async function relay(server: S3Server, change: (piece: Buffer) => Buffer) {
  const proxy = createServer((client) => {
    const upstream = connect(Number(new URL(server.url).port), "127.0.0.1");
    client.on("data", (piece) => upstream.write(change(piece))).on("error", () => {});
    client.on("close", () => upstream.destroy());
    upstream.on("error", () => client.destroy()).pipe(client);
  }).listen(0, "127.0.0.1");
  await once(proxy, "listening");
  const store = await openS3Store({
    ...server,
    url: `http://127.0.0.1:${(proxy.address() as AddressInfo).port}/${unique("b")}`,
  });
  onTestFinished(async () => {
    await store.close();
    proxy.close();
  });
  return store;
}

describe.each([
  { name: "MinIO", start: startMinio, versions: true },
  { name: "SeaweedFS", start: startSeaweed, versions: true },
  { name: "Garage, as docker-compose.yml configures it", start: startGarage, versions: false },
])("$name", ({ name, start, versions }) => {
  let server: S3Server;
  beforeAll(async () => {
    server = await start();
  });
  afterAll(() => server?.stop());
  const open = (path: string) => openS3Store({ ...server, url: `${server.url}/${path}` });

  async function versionedBucket(options = {}) {
    const bucket = unique("b");
    await s3Client(server).makeBucket(bucket, "us-east-1", options);
    await s3Client(server).setBucketVersioning(bucket, { Status: "Enabled" });
    return bucket;
  }
  const versionsIn = (bucket: string) =>
    s3Client(server).listObjects(bucket, "", true, { IncludeVersion: true }).toArray();

  describe("in a new bucket, under a prefix", () =>
    storeSuite(() => open(`${unique("b")}/some/prefix`), MORE_THAN_A_PAGE));

  test("prefixes of one bucket do not see each other, and may create it together", async () => {
    const bucket = unique("b");
    const [one, other] = await Promise.all([open(`${bucket}/one`), open(`${bucket}/one2/`)]);
    await one.put("key", [Buffer.from("x")]);
    expect([await keysIn(one), await keysIn(other)]).toEqual([["key"], []]);
  });

  test.each([1000, 200_000])("%i bytes that are changed on their way are never stored", async (size) => {
    let flips = 1;
    const store = await relay(server, (piece) => {
      const at = piece.indexOf("needle");
      return at >= 0 && flips-- > 0 ? piece.fill("N", at, at + 1) : piece;
    });
    const bytes = Buffer.concat([Buffer.from("needle"), randomBytes(size)]);
    await store.put("key", [bytes]);
    expect(flips).toBeLessThan(0);
    expect((await store.get("key"))?.equals(bytes)).toBe(true);
    expect(await keysIn(store)).toEqual(["key"]);
  });

  test("a wrong secret is refused at once, and is not in the message", async () => {
    const opening = openS3Store({ ...server, url: `${server.url}/${unique("b")}`, secretKey: "wrong-secret" });
    await expect(opening).rejects.toMatchObject({
      facts: { reason_code: "store_refused" },
      message: expect.not.stringContaining("wrong-secret"),
    });
  });

  if (versions) {
    describe("with versions", () => storeSuite(async () => open(await versionedBucket())));

    test("no older version or delete marker is left", async () => {
      const bucket = unique("b");
      const store = await open(bucket);
      await store.put("key", [Buffer.from("from before versioning")]);
      await s3Client(server).setBucketVersioning(bucket, { Status: "Enabled" });
      await store.put("key", [Buffer.from("second")]);
      await s3Client(server).removeObject(bucket, "key");
      await store.replace("key", Buffer.from("third"));
      expect(await versionsIn(bucket)).toMatchObject([{ name: "key", size: 5 }]);
      expect((await store.get("key"))?.toString()).toBe("third");
      await store.put("key", [Buffer.from("fourth")]);
      await store.prune("key");
      expect(await versionsIn(bucket)).toMatchObject([{ name: "key", size: 6 }]);
      await store.put("key", [Buffer.from("fifth")]);
      await store.delete("key");
      expect(await versionsIn(bucket)).toEqual([]);
    });
  }

  if (name === "MinIO") {
    test("under Object Lock, removal fails and says why", async () => {
      const bucket = await versionedBucket({ ObjectLocking: true });
      await s3Client(server).setObjectLockConfig(bucket, { mode: "COMPLIANCE", unit: "Days", validity: 1 } as never);
      const store = await open(bucket);
      await store.put("key", [randomBytes(100_000)]);
      const refusal = { code: "unavailable", message: expect.stringContaining("Object Lock") };
      await expect(store.replace("key", Buffer.alloc(100_000))).rejects.toMatchObject(refusal);
      await expect(store.prune("key")).rejects.toMatchObject(refusal);
      await expect(store.delete("key")).rejects.toMatchObject(refusal);
    });

    test("over TLS, only a trusted certificate is accepted", async () => {
      const [key, cert] = [join(server.folder, "tls.key"), join(server.folder, "tls.crt")];
      const request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1".split(" ");
      await run(await findProgram("core", "openssl"), [...request, "-keyout", key, "-out", cert]);
      const proxy = createTlsServer({ key: readFileSync(key), cert: readFileSync(cert) }, (client) => {
        pipeline(client, connect(Number(new URL(server.url).port), "127.0.0.1"), client, () => {});
      }).listen(0, "127.0.0.1");
      onTestFinished(() => void proxy.close());
      await once(proxy, "listening");
      const url = `https://127.0.0.1:${(proxy.address() as AddressInfo).port}/${unique("b")}`;
      const settings = { url, accessKey: server.accessKey, secretKey: server.secretKey };
      await expect(openS3Store(settings)).rejects.toThrow("SELF_SIGNED");

      const script = `
        import { openS3Store } from "./dist/objects/s3.js";
        const store = await openS3Store(${JSON.stringify(settings)});
        await store.replace("key", Buffer.from("over TLS"));
        process.stdout.write(await store.get("key"));`;
      const env = { NODE_EXTRA_CA_CERTS: cert };
      expect((await run(process.execPath, ["--input-type=module", "-e", script], { env })).stdout).toBe("over TLS");
    });

    test("a store that falls silent is given up on, and the request is sent again", async () => {
      let silenced = 0;
      const store = await relay(server, (piece) => (silenced-- > 0 ? Buffer.alloc(0) : piece));
      await store.put("key", [Buffer.from("x")]);
      silenced = 2;
      const [keys, bytes] = await Promise.all([keysIn(store), store.get("key")]);
      expect([keys, bytes?.toString()]).toEqual([["key"], "x"]);
    });
  }

  if (name !== "SeaweedFS") {
    test("what was acknowledged is there after kill -9", async () => {
      const store = await open(unique("b"));
      await store.put("key", [Buffer.from("durable")]);
      await server.kill();
      await expect(store.get("key")).rejects.toMatchObject({ facts: { reason_code: "store_unreachable" } });
      await server.restart();
      expect((await store.get("key"))?.toString()).toBe("durable");
    });
  }
});
