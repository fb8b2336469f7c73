import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
// The built SDK, as users get it. Under tsx, every closure that a put makes is also given a name, at a cost.
import { Strongroom } from "strongroom/sdk";
import { drive } from "./load.ts";
import { batches, prompt } from "./payloads.ts";
import { median, type Rig } from "./rig.ts";

/** Callers that each await one put after another: enough to fill a batch while another is under way. */
const CALLERS = 2000;

/** How long the main thread has been on a core. */
const cpuMicrosSoFar = () => Number.parseInt(readFileSync("/proc/self/schedstat", "utf8"), 10) / 1000;

export async function benchSdk(rig: Rig): Promise<void> {
  const { seconds } = rig;
  const vault = await rig.startVault();
  const writer = await (await vault.tenant()).service("writer");
  const client = new Strongroom({ url: vault.url, token: writer.token });

  /** The loop's time is all that this thread was busy for. Unlike its CPU time, that includes waiting for a core. */
  function contender(content: object, runs: number) {
    const [loopMicros, cpuMicros]: [number[], number[]] = [[], []];
    async function round() {
      const before = performance.eventLoopUtilization();
      const cpuBefore = cpuMicrosSoFar();
      const start = performance.now();
      let puts = 0;
      async function caller(_: unknown, index: number) {
        const meta = { run_id: `sdk-${index % runs}`, kind: "prompt", subjects: [`user-${index % runs}`] };
        for (; performance.now() - start < seconds * 1000; puts++) await client.put(content, meta);
      }
      await Promise.all(Array.from({ length: CALLERS }, caller));
      loopMicros.push((performance.eventLoopUtilization(before).active * 1000) / puts);
      cpuMicros.push((cpuMicrosSoFar() - cpuBefore) / puts);
      return (puts * 1000) / (performance.now() - start);
    }
    return { round, loopMicros, cpuMicros };
  }

  /** The route gets the same content as the SDK, since the server compresses JSON and not random bytes. */
  async function compare(content: object, bytes: Buffer, rows: Record<string, number>) {
    const load = batches([writer], () => bytes);
    const contenders = Object.values(rows).map((runs) => contender(content, runs));
    const [raw, ...rates] = await rig.race(
      async () => (await drive({ url: vault.url, ...load, connections: 16, seconds })).perSecond * 100,
      ...contenders.map(({ round }) => round),
    );
    for (const [index, name] of Object.keys(rows).entries()) {
      rig.report(name, {
        SDK: rates[index]!,
        "batch route": raw!,
        "× batch route": rates[index]! / raw!,
        "µs of the event loop a put": median(contenders[index]!.loopMicros.slice(1)),
        "of which on a core": median(contenders[index]!.cpuMicros.slice(1)),
      });
    }
  }

  const [bytes, json] = [randomBytes(4096), prompt(4096)];
  await compare(bytes, bytes, { "4 KiB SDK puts a second, one run": 1, "4 KiB SDK puts a second, 100 runs": 100 });
  await compare(JSON.parse(String(json)), json, { "4 KiB JSON values a second, 100 runs": 100 });
}
