import { hash, randomBytes } from "node:crypto";
import { readdirSync, renameSync, statSync, writeFileSync } from "node:fs";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { openFolderStore } from "../../src/objects/folder.ts";
import { openS3Store } from "../../src/objects/s3.ts";
import { listenOnLoopback } from "../support/loopback.ts";
import { scratchFolder } from "../support/scratch.ts";
import { keysIn, storeSuite } from "./store-suite.ts";

describe("a folder", () => {
  storeSuite(() => openFolderStore(join(scratchFolder(), "objects")));

  test("only its owner can read it, and a deletion takes what a crashed write left", async () => {
    const root = join(scratchFolder(), "objects");
    const store = await openFolderStore(root);
    await store.put("a/b", [Buffer.from("bytes")]);
    for (const path of ["", "a", "a/b"]) expect(statSync(join(root, path)).mode & 0o077).toBe(0);
    writeFileSync(join(root, ".partial", `${hash("sha256", "a/b")}.crashed`), "bytes");
    expect(await keysIn(store)).toEqual(["a/b"]);
    await store.delete("a/b");
    expect(readdirSync(join(root, ".partial"))).toEqual([]);
  });

  test("when it is gone, its objects are unavailable rather than missing", async () => {
    const root = join(scratchFolder(), "objects");
    const store = await openFolderStore(root);
    await store.put("a/b", [Buffer.from("bytes")]);
    renameSync(root, `${root}-away`);
    for (const call of [
      () => store.get("a/b"),
      () => store.put("a/c", []),
      () => store.delete("a/b"),
      () => keysIn(store),
    ]) {
      await expect(call()).rejects.toMatchObject({ code: "unavailable" });
    }
  });
});

describe("an S3 store that misbehaves", () => {
  type Handler = (request: IncomingMessage, response: ServerResponse) => unknown;
  const refuse = (response: ServerResponse, status: number, code: string) =>
    response.writeHead(status).end(`<Error><Code>${code}</Code><Message>No</Message></Error>`);
  const drained =
    (handle: Handler): Handler =>
    (request, response) =>
      request.resume().on("end", () => handle(request, response));

  async function storeOn(handle: Handler) {
    const server = createServer((request, response) => {
      if (request.url!.includes("list-type")) response.end("<ListBucketResult><Name>b</Name></ListBucketResult>");
      else handle(request, response);
    });
    const url = `${await listenOnLoopback(server)}/bucket`;
    const store = await openS3Store({ url, accessKey: "access", secretKey: "secret" });
    onTestFinished(async () => {
      await store.close();
      server.close().closeAllConnections();
    });
    return store;
  }

  test("a reset connection, a 503 and an answer cut short are tried again", async () => {
    const answers: Handler[] = [
      (request) => request.socket.destroy(),
      (_, response) => response.end(),
      (_, response) => refuse(response, 503, "SlowDown"),
      (request, response) =>
        response.writeHead(200, { "content-length": 5 }).write("wh", () => request.socket.destroy()),
      (_, response) => response.end("whole"),
    ];
    const store = await storeOn((request, response) => answers.shift()!(request, response));
    await store.put("key", [Buffer.from("whole")]);
    expect((await store.get("key"))?.toString()).toBe("whole");
  });

  test.each([
    [403, "AccessDenied", "store_refused"],
    [404, "NoSuchBucket", "store_refused"],
    [507, "XMinioStorageFull", "store_full"],
  ])("%i %s is reported at once, as %s", async (status, code, reason_code) => {
    let requests = 0;
    const store = await storeOn((_, response) => ++requests && refuse(response, status, code));
    const failure = { code: "unavailable", message: expect.stringContaining(code), facts: { reason_code } };
    await expect(store.put("key", [Buffer.from("x")])).rejects.toMatchObject(failure);
    await expect(store.get("key")).rejects.toMatchObject(failure);
    expect(requests).toBe(2);
  });

  test("a large write that is refused before it is read fails without a crash", async () => {
    const store = await storeOn((_, response) =>
      refuse(response.setHeader("connection", "close"), 403, "AccessDenied"),
    );
    await expect(store.put("key", [Buffer.alloc(8_000_000)])).rejects.toMatchObject({ code: "unavailable" });
  });

  test.each([
    ["checks", "x-amz-checksum-crc32"],
    ["ignores", "content-md5"],
  ])("a store that %s CRC-32 is sent %s", async (habit, header) => {
    const sent: string[] = [];
    const store = await storeOn(
      drained((request, response) => {
        if (request.url === "/bucket/key")
          sent.push(...Object.keys(request.headers).filter((name) => /md5|crc/.test(name)));
        if (request.url === "/bucket/probe" && habit === "checks") refuse(response, 400, "BadDigest");
        else response.end();
      }),
    );
    await store.put("key", [randomBytes(100_000)]);
    expect(sent).toEqual([header]);
  });

  test.each(["", "<Status>Enabled</Status>"])("success that changes nothing is not believed (%j)", async (status) => {
    const version = (id: string, latest: boolean) =>
      `<Version><Key>key</Key><VersionId>${id}</VersionId><IsLatest>${latest}</IsLatest></Version>`;
    const store = await storeOn(
      drained(({ url, method }, response) => {
        if (url!.includes("versioning")) response.end(`<VersioningConfiguration>${status}</VersioningConfiguration>`);
        else if (url!.includes("versions"))
          response.end(`<ListVersionsResult>${version("null", true)}${version("a", false)}</ListVersionsResult>`);
        else response.end(method === "GET" ? "old" : "");
      }),
    );
    const unverified = { facts: { reason_code: "store_unverified" } };
    await expect(store.delete("key")).rejects.toMatchObject(unverified);
    await expect(store.replace("key", Buffer.from("new"))).rejects.toMatchObject(unverified);
    if (status) await expect(store.replace("key", Buffer.from("old"))).rejects.toMatchObject(unverified);
  });

  test.each(["127.0.0.1:1/bucket", "http://127.0.0.1:1", "http://127.0.0.1:1/B_ad", "http://a:b@127.0.0.1:1/bucket"])(
    "%s is no address of a bucket",
    async (url) => {
      await expect(openS3Store({ url, accessKey: "a", secretKey: "b" })).rejects.toMatchObject({
        code: "misconfigured",
      });
    },
  );
});
