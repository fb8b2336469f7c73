import { randomBytes } from "node:crypto";
import { appendFile, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { run } from "../test/support/daemon.ts";
import { COMMAND, spawnServer } from "../test/support/process.ts";
import { scratchFolder } from "../test/support/scratch.ts";
import { drive } from "./load.ts";
import { batches, fill, singles } from "./payloads.ts";
import { type BenchVault, median, type Rig, time } from "./rig.ts";

const MIB = 1024 * 1024;

/** The embedded vault beside the one on servers, through HTTP and the command line. */
export async function benchInterfaces(rig: Rig): Promise<void> {
  const { seconds } = rig;
  const folder = scratchFolder("interfaces");
  const [small, large, copy] = ["small", "large", "copy"].map((name) => join(folder, name)) as [string, string, string];
  const largeBytes = rig.scaled(16) * 16 * MIB;
  await writeFile(small, randomBytes(4096));
  for (let size = 0; size < largeBytes; size += 16 * MIB)
    await appendFile(large, randomBytes(16 * MIB), { flush: true });

  async function figuresOf(embedded: boolean): Promise<Record<string, number>> {
    let vault!: BenchVault;
    const firstStart = await time(async () => (vault = await rig.startVault({ embedded })));
    const { url } = vault;
    const tenant = await vault.tenant();
    const [writer, reader] = [await tenant.service("writer"), await tenant.reader({ run_ids: ["run_1", "files"] })];
    const ids = await fill(writer, 1000, { size: 4096, perBatch: 25, meta: () => ({ run_id: "run_1" }) });
    const headers = { authorization: `Bearer ${reader.token}` };
    const requests = ids.map((id) => ({ path: `/v1/artifacts/${id}/content`, headers }));
    const body = randomBytes(4096);

    const cli = (token: string, ...args: string[]) => {
      const env = { HOME: folder, STRONGROOM_URL: url, STRONGROOM_TOKEN: token };
      return run(process.execPath, [COMMAND, ...args], { env, maxBuffer: 64 * MIB });
    };
    let id = "";
    async function put(file: string) {
      id = JSON.parse(
        (await cli(writer.token, "put", file, "--run", "files", "--kind", "evidence", "--json")).stdout,
      ).artifact_id;
    }
    const get = () => rm(copy, { force: true }).then(() => time(() => cli(reader.token, "get", id, "-o", copy)));
    const megabytesPerSecond = (ms: number) => largeBytes / 1000 / ms;

    const measures: Record<string, () => Promise<number>> = {
      "4 KiB uploads a second": async () =>
        (await drive({ url, ...singles([writer], body), connections: 64, seconds })).perSecond,
      "the same in batches": async () =>
        (await drive({ url, ...batches([writer]), connections: 16, seconds })).perSecond * 100,
      "one upload alone, p50 in ms": async () =>
        (await drive({ url, ...singles([writer], body), connections: 1, seconds })).p50Ms,
      "4 KiB reads a second": async () =>
        (await drive({ url, method: "GET", requests, status: 200, connections: 64, seconds })).perSecond,
      "strongroom --help, ms": () => time(() => cli("", "--help")),
      "strongroom put, 4 KiB, ms": () => time(() => put(small)),
      "strongroom get, 4 KiB, ms": get,
      "strongroom ls, 1,000 artifacts, ms": () => time(() => cli(reader.token, "ls", "--run", "run_1")),
      "strongroom put, large, MB/s": () => time(() => put(large)).then(megabytesPerSecond),
      "strongroom get, large, MB/s": () => get().then(megabytesPerSecond),
    };
    const figures: Record<string, number> = { "first start, ms": firstStart };
    for (const [name, measure] of Object.entries(measures)) {
      const results = [];
      while (results.length < rig.rounds) results.push(await measure());
      figures[name] = median(results);
    }
    figures["peak resident MiB"] = vault.peakResidentMiB();

    process.kill(vault.pid);
    await vault.exited;
    let again!: Awaited<ReturnType<typeof spawnServer>>;
    figures["later start, ms"] = await time(async () => (again = await spawnServer(vault.env)));
    await again.stop();
    await vault.stop();
    return figures;
  }

  try {
    const [embedded, servers] = [await figuresOf(true), await figuresOf(false)];
    for (const name of Object.keys(embedded))
      rig.report(name, { embedded: embedded[name]!, "on servers": servers[name]! });
  } finally {
    await rm(folder, { recursive: true });
  }
}
