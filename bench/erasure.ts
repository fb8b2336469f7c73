import { randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { ok } from "../test/support/client.ts";
import { drive, type Rate } from "./load.ts";
import { fill, singles } from "./payloads.ts";
import { median, type Rig } from "./rig.ts";

const PER_PACK = 100;
/** Each pack holds one run of each subject, in a trace of its own. */
const PER_RUN = 10;
const CONNECTIONS = 16;

export async function benchErasure(rig: Rig): Promise<void> {
  const vault = await rig.startVault();
  const tenant = await vault.tenant();
  const [writer, officer] = [await tenant.service("writer"), await tenant.service("privacy")];
  const packs = rig.scaled(1000);
  const stored = Math.max(rig.scaled(1_000_000), packs * PER_PACK);

  const labels = (index: number, subject: string) => {
    const run = Math.floor(index / PER_RUN);
    return { run_id: `${subject}-${run}`, trace_id: `${subject}-${run}`, subjects: [subject] };
  };
  await fill(writer, stored - packs * PER_PACK, { meta: (index) => labels(index, `other-${Math.floor(index / 100)}`) });
  await fill(writer, packs * PER_PACK, {
    size: 4096,
    perBatch: PER_PACK,
    meta: (index) => labels(index, `person-${Math.floor((index % PER_PACK) / PER_RUN)}`),
  });

  async function erase(subject: string) {
    const start = performance.now();
    let erasure = ok(await officer.post("/v1/erasures", { subject, reason: "A benchmark" }));
    const unreadableMs = performance.now() - start;
    if (erasure.matched !== packs * PER_RUN) throw new Error(`The erasure matched ${erasure.matched} artifacts.`);
    while (!erasure.receipt) {
      await sleep(250);
      erasure = ok(await officer.get(`/v1/erasures/${erasure.id}`));
      if (erasure.purge.error) throw new Error(erasure.purge.error);
    }
    return { unreadableMs, receiptSeconds: (performance.now() - start) / 1000, objects: erasure.purge.objects };
  }

  const load = { url: vault.url, ...singles([writer], randomBytes(4096)), connections: CONNECTIONS, seconds: 2 };
  const erasures: Awaited<ReturnType<typeof erase>>[] = [];
  const rates: Rate[] = [];
  let erasing = true;
  async function eraseInTurn() {
    while (erasures.length < Math.min(rig.rounds, PER_PACK / PER_RUN)) {
      await sleep(1000);
      erasures.push(await erase(`person-${erasures.length}`));
    }
  }
  async function keepUploading() {
    while (erasing) rates.push(await drive(load));
  }
  await Promise.all([eraseInTurn().finally(() => (erasing = false)), keepUploading()]);

  rig.report(`Erasing ${packs * PER_RUN} of ${stored} artifacts`, {
    packs: erasures[0]!.objects,
    "unreadable in ms": median(erasures.map(({ unreadableMs }) => unreadableMs)),
    "receipt in s": median(erasures.map(({ receiptSeconds }) => receiptSeconds)),
    "uploads a second meanwhile": median(rates.map(({ perSecond }) => perSecond)),
  });
}
