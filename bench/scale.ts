import { randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { type Client, ok } from "../test/support/client.ts";
import { drive, type Load } from "./load.ts";
import { batches, fill, singles } from "./payloads.ts";
import { median, type Rig, time } from "./rig.ts";

const RUN = 50;
const READ_RUNS = 100;
const ERASURES = 50;

/** A vault with `count` artifacts, spread evenly over its tenants. */
async function stocked(rig: Rig, count: number, tenantCount: number) {
  const vault = await rig.startVault();
  const each = Math.ceil(count / tenantCount);
  const meta = (index: number) => {
    const run = Math.floor(index / RUN);
    return { run_id: `run-${run}`, trace_id: `trace-${run}`, subjects: [`user-${run}`], idempotency_key: `${index}` };
  };
  // 1,000 artifacts are read in all, from runs all over the table: as many packs, however many tenants.
  const readRuns = Array.from({ length: Math.ceil(READ_RUNS / tenantCount) }, (_, at) =>
    Math.floor((at * each) / RUN / READ_RUNS),
  );
  const tenants = [];
  while (tenants.length < tenantCount) {
    const tenant = await vault.tenant();
    const [writer, staff] = [await tenant.service("writer"), await tenant.service("auditor", "privacy")];
    const ids = await fill(writer, each, { meta });
    const reader = await tenant.reader({ run_ids: readRuns.map((run) => `run-${run}`) });
    const readable = readRuns.flatMap((run) => ids.slice(run * RUN, run * RUN + 1000 / READ_RUNS));
    tenants.push({ writer, staff, reader, readable });
  }
  return { vault, tenants, runs: Math.floor(each / RUN) };
}

type Stock = Awaited<ReturnType<typeof stocked>>;
type Call = (tenant: Stock["tenants"][number], run: number) => ReturnType<Client["get"]>;

function operationsOf({ seconds }: Rig, { vault: { url, db }, tenants, runs }: Stock) {
  const writers = tenants.map(({ writer }) => writer);
  const rate = async (load: Omit<Load, "url" | "seconds">) => (await drive({ ...load, url, seconds })).perSecond;
  const reads = Array.from({ length: tenants[0]!.readable.length }, (_, at) =>
    tenants.map(({ reader, readable }) => ({
      path: `/v1/artifacts/${readable[at]}/content`,
      headers: { authorization: `Bearer ${reader.token}` },
    })),
  ).flat();
  // In order, one tenant's reads would share fetches from a pack, and many tenants' would not.
  const scattered = reads.map((_, at) => reads[(at * 617) % reads.length]!);

  /** One call at a time, each in the next tenant, and in a run far from the last: erasures then share no pack. */
  let calls = 0;
  async function inTurn(count: number, call: Call): Promise<number[]> {
    const times = [];
    for (; times.length < count; calls++) {
      const run = (Math.floor(calls / tenants.length) * 617) % runs;
      times.push(await time(() => call(tenants[calls % tenants.length]!, run).then(ok)));
    }
    return times;
  }
  const perSecond = (call: Call) => async () => 1000 / median(await inTurn(200, call));

  /** With their purges, which run beside the later requests and would otherwise slow only some rounds. */
  async function erasuresPerSecond(): Promise<number> {
    const erase: Call = ({ staff }, run) =>
      staff.post("/v1/erasures", { subject: `user-${run}`, reason: "A benchmark" });
    const ms = await time(async () => {
      await inTurn(ERASURES, erase);
      while ((await db.query("select from purges where done_at is null and erasure_id is not null")).rowCount)
        await sleep(50);
    });
    return (ERASURES * 1000) / ms;
  }

  // Uploads come last, since they add to what is stored.
  return {
    reads: () => rate({ method: "GET", requests: scattered, status: 200, connections: 64 }),
    "listing a run": perSecond(({ staff }, run) => staff.get(`/v1/artifacts?run_id=run-${run}`)),
    "exporting a run": perSecond(({ reader }) => reader.get("/v1/runs/run-0/export")),
    "audit page": perSecond(({ staff }, run) => staff.get(`/v1/audit/events?run_id=run-${run}`)),
    "erasing and purging": erasuresPerSecond,
    uploads: () => rate({ ...singles(writers, randomBytes(4096)), connections: 64 }),
    "batched uploads": async () => (await rate({ ...batches(writers), connections: 16 })) * 100,
  };
}

export async function benchScale(rig: Rig): Promise<void> {
  const [few, many] = [rig.scaled(100_000), rig.scaled(1_000_000)];
  const stocks = [await stocked(rig, many, 1), await stocked(rig, few, 1), await stocked(rig, few, 100)];
  // As autovacuum soon would, but not in the middle of a round.
  for (const { vault } of stocks) await vault.db.query("vacuum analyze");
  await sleep(2000);
  const operations = stocks.map((stock) => operationsOf(rig, stock));
  for (const name of Object.keys(operations[0]!) as (keyof (typeof operations)[number])[]) {
    const [large, base, spread] = await rig.race(...operations.map((each) => each[name]));
    rig.report(`${name}, a second`, {
      [`${few} stored`]: base!,
      [`× at ${many}`]: large! / base!,
      "× in 100 tenants": spread! / base!,
    });
  }
}
