import { randomBytes } from "node:crypto";
import { appendFile, rm } from "node:fs/promises";
import { join } from "node:path";
import { run } from "../test/support/daemon.ts";
import { scratchFolder } from "../test/support/scratch.ts";
import { BUCKET } from "./peers.ts";
import type { Rig } from "./rig.ts";

const MIB = 1024 * 1024;

export async function benchLarge(rig: Rig): Promise<void> {
  const peers = await rig.peers();
  const vault = await rig.startVault();
  const tenant = await vault.tenant();
  const [writer, reader] = [await tenant.service("writer"), await tenant.reader()];
  const folder = scratchFolder("large");
  const file = join(folder, "random");
  const size = rig.scaled(64) * 16 * MIB;
  for (let written = 0; written < size; written += 16 * MIB)
    await appendFile(file, randomBytes(16 * MIB), { flush: true });

  let id = "";
  /** In MB a second. */
  async function curl(direction: "upload" | "download", url: string, ...options: string[]): Promise<number> {
    const transfer = direction === "upload" ? ["-T", file] : ["-o", "/dev/null"];
    const report = `\n%{size_${direction}} %{time_total}`;
    const { stdout } = await run("curl", ["-sS", "--fail", "-w", report, ...transfer, ...options, url]);
    const [bytes, seconds] = stdout.split("\n").at(-1)!.split(" ").map(Number);
    if (bytes !== size) throw new Error(`${url} moved ${bytes} bytes of ${size}`);
    id = /"artifact_id":"(\w+)"/.exec(stdout)?.[1] ?? id;
    // A store that answers before it syncs must not leave that work to the next contender.
    await run("sync");
    return size / 1e6 / seconds!;
  }

  const meta = ["-X", "POST", "-H", 'Artifact-Meta: {"run_id":"run_1","kind":"checkpoint"}'];
  const contenders = {
    upload: () => curl("upload", `${vault.url}/v1/artifacts`, "--oauth2-bearer", writer.token, ...meta),
    download: () => curl("download", `${vault.url}/v1/artifacts/${id}/content`, "--oauth2-bearer", reader.token),
  };
  try {
    for (const direction of ["upload", "download"] as const) {
      const direct = peers.map((peer) => () => curl(direction, `${peer.url}/${BUCKET}/large`));
      const [ours, minio, seaweed] = await rig.race(contenders[direction], ...direct);
      rig.report(`${size / MIB} MiB of random bytes, ${direction}, MB/s`, {
        Strongroom: ours!,
        MinIO: minio!,
        SeaweedFS: seaweed!,
        "× MinIO": ours! / minio!,
        "peak resident MiB": vault.peakResidentMiB(),
      });
    }
  } finally {
    await rm(folder, { recursive: true });
  }
}
