import { randomBytes } from "node:crypto";
import pMap from "p-map";
import { Pool } from "undici";
import { drive } from "./load.ts";
import { fill } from "./payloads.ts";
import { BUCKET } from "./peers.ts";
import { type Rig, time } from "./rig.ts";

const COUNT = 1000;

export async function benchReads(rig: Rig): Promise<void> {
  const peers = await rig.peers();
  const vault = await rig.startVault();
  const tenant = await vault.tenant();
  // As an agent's SDK would send them: a few dozen at a time.
  const ids = await fill(await tenant.service("writer"), COUNT, {
    size: 4096,
    perBatch: 25,
    meta: () => ({ run_id: "run_1" }),
  });
  const headers = { authorization: `Bearer ${(await tenant.reader()).token}` };
  const keys = ids.map((id) => `/${BUCKET}/${id}`);
  for (const { url } of peers) {
    const put = async (key: string) => {
      const response = await fetch(url + key, { method: "PUT", body: randomBytes(4096) });
      if (!response.ok) throw new Error(await response.text());
    };
    await pMap(keys, put, { concurrency: 16 });
  }

  const load = { method: "GET", status: 200, connections: 64, seconds: rig.seconds };
  // Reads that arrive together share a fetch from their pack, so the order matters. A stride scatters them.
  const orders = { scattered: ids.map((_, at) => (at * 617) % COUNT), "one hot artifact": [0] };
  for (const [name, order] of Object.entries(orders)) {
    const requests = order.map((at) => ({ path: `/v1/artifacts/${ids[at]}/content`, headers }));
    const direct = order.map((at) => ({ path: keys[at]! }));
    const [ours, minio, seaweed] = await rig.race(
      async () => (await drive({ ...load, url: vault.url, requests })).perSecond,
      ...peers.map((peer) => async () => (await drive({ ...load, url: peer.url, requests: direct })).perSecond),
    );
    rig.report(`audited 4 KiB reads a second, ${name}`, {
      Strongroom: ours!,
      MinIO: minio!,
      SeaweedFS: seaweed!,
      "× MinIO": ours! / minio!,
    });
  }

  const [exported, ...fetched] = await rig.race(
    () => timeGets(vault.url, ["/v1/runs/run_1/export"], headers),
    ...peers.map((peer) => () => timeGets(peer.url, keys)),
  );
  rig.report("a run of 1,000 artifacts, exported, in ms", {
    Strongroom: exported!,
    MinIO: fetched[0]!,
    SeaweedFS: fetched[1]!,
    "× fastest": Math.min(...fetched) / exported!,
  });
}

/** The mean of five passes over the paths, 16 at a time. */
async function timeGets(url: string, paths: string[], headers?: Record<string, string>): Promise<number> {
  const pool = new Pool(url, { connections: 16 });
  async function get(path: string) {
    const { statusCode, body } = await pool.request({ method: "GET", path, headers });
    await body.arrayBuffer();
    if (statusCode !== 200) throw new Error(`${path} answered ${statusCode}`);
  }
  const passes = 5;
  const total = await time(async () => {
    for (let pass = 0; pass < passes; pass++) await pMap(paths, get, { concurrency: 16 });
  });
  await pool.close();
  return total / passes;
}
