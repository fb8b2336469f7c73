import { randomBytes } from "node:crypto";
import { Strongroom } from "../src/sdk/index.ts";
import { drive } from "./load.ts";
import { batches, prompt } from "./payloads.ts";
import { median, type Rig } from "./rig.ts";

/** Callers that each await one put after another: enough to fill a batch while another is under way. */
const CALLERS = 2000;

export async function benchSdk(rig: Rig): Promise<void> {
  const { seconds } = rig;
  const vault = await rig.startVault();
  const writer = await (await vault.tenant()).service("writer");
  const client = new Strongroom({ url: vault.url, token: writer.token });

  /** The loop's time is all that this thread was busy for: encoding, sending, parsing and collecting garbage. */
  function contender(name: string, content: object, runs: number) {
    const loopMicros: number[] = [];
    async function round() {
      const before = performance.eventLoopUtilization();
      const start = performance.now();
      let puts = 0;
      async function caller(_: unknown, index: number) {
        const meta = { run_id: `sdk-${index % runs}`, kind: "prompt", subjects: [`user-${index % runs}`] };
        for (; performance.now() - start < seconds * 1000; puts++) await client.put(content, meta);
      }
      await Promise.all(Array.from({ length: CALLERS }, caller));
      loopMicros.push((performance.eventLoopUtilization(before).active * 1000) / puts);
      return (puts * 1000) / (performance.now() - start);
    }
    return { name, round, loopMicros };
  }

  const bytes = randomBytes(4096);
  const contenders = [
    contender("4 KiB SDK puts a second, one run", bytes, 1),
    contender("4 KiB SDK puts a second, 100 runs", bytes, 100),
    contender("4 KiB JSON values a second, 100 runs", JSON.parse(String(prompt(4096))), 100),
  ];
  const load = { url: vault.url, ...batches([writer]), connections: 16, seconds };
  const [raw, ...rates] = await rig.race(
    async () => (await drive(load)).perSecond * 100,
    ...contenders.map(({ round }) => round),
  );
  for (const [index, { name, loopMicros }] of contenders.entries()) {
    rig.report(name, {
      SDK: rates[index]!,
      "batch route": raw!,
      "× batch route": rates[index]! / raw!,
      "µs of the event loop a put": median(loopMicros.slice(1)),
    });
  }
}
