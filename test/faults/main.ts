// npm run test:faults -- [full | short | soak] [--seed TEXT]. docs/reliability.md has the method.
import { parseArgs } from "node:util";
import pMap from "p-map";
import { createActions } from "./actions.ts";
import { createCaller } from "./caller.ts";
import { startCluster, waitUntil } from "./cluster.ts";
import { rounds } from "./faults.ts";
import { CHECKS, createFindings } from "./findings.ts";
import { type Ledger, mayBeErased } from "./ledger.ts";
import { newTenant, type Rig, startLoad } from "./load.ts";
import { createRandom } from "./random.ts";
import { soak } from "./soak.ts";
import { verifyErasures, verifyLogs, verifyRun } from "./verify-api.ts";
import { letCleanupRun, verifyBytesGone, verifyCheck } from "./verify-storage.ts";

interface Plan {
  faults: number;
  artifacts: number;
  /** How often a round outlasts the vault's timeouts. */
  longOdds: number;
}

const FORMS = {
  short: { mostMinutes: 8, exercise: (rig: Rig) => strike(rig, { faults: 13, artifacts: 5000, longOdds: 0 }) },
  full: { mostMinutes: 40, exercise: (rig: Rig) => strike(rig, { faults: 104, artifacts: 100_000, longOdds: 0.1 }) },
  soak: { mostMinutes: 30, exercise: (rig: Rig) => soak(rig, 600) },
};

const { values, positionals } = parseArgs({
  options: { seed: { type: "string", default: "1" } },
  allowPositionals: true,
});
const { seed } = values;
const [formName = "full"] = positionals;
if (!Object.hasOwn(FORMS, formName)) quit(`There is no form "${formName}". Choose short, full or soak.`);
const form = FORMS[formName as keyof typeof FORMS];

/** Exiting, unlike dying of a signal, ends the servers too. */
function quit(reason: string): never {
  console.error(reason);
  process.exit(1);
}

function say(text: string) {
  console.log(`${(performance.now() / 1000).toFixed(0).padStart(4)} s  ${text}`);
}

/** After each round the vault must take its share of the artifacts, unaided, before the next begins. */
async function strike({ cluster, ledger }: Rig, { faults, artifacts, longOdds }: Plan) {
  const random = createRandom(`${seed} faults`);
  const { acknowledged } = ledger;
  let struck = 0;
  for (const round of rounds(cluster, random, faults)) {
    const ms = random.chance(longOdds) ? 12_000 : random.between(500, 2000);
    await Promise.all(round.map((fault) => fault.strike(ms, random.pick(cluster.replicas))));
    struck += round.length;
    const goal = Math.max(acknowledged.length + 100, (artifacts * struck) / faults);
    await waitUntil("uploads are acknowledged again", () => acknowledged.length >= goal);
    say(`${struck} faults, ${acknowledged.length} artifacts: ${round.map(({ name }) => name).join(" + ")}`);
  }
}

for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => quit(`Ended by ${signal}.`));
setTimeout(quit, form.mostMinutes * 60_000, `Not done after ${form.mostMinutes} minutes.`);

const findings = createFindings();
const cluster = await startCluster(createRandom(`${seed} proxy`), findings);
const tenants = await Promise.all(["acme", "globex"].map((name) => newTenant(cluster, name)));
const ledger: Ledger = { tenants, runs: [], acknowledged: [], reads: [] };
const caller = createCaller(cluster, createRandom(`${seed} caller`), findings);
const rig: Rig = { cluster, caller, actions: createActions(caller, ledger, findings), ledger, findings };

say(`the ${formName} form, with seed ${seed}`);
const stopLoad = await startLoad(rig, seed);
await form.exercise(rig);
await stopLoad();
await waitUntil("the late writes have landed", () => cluster.proxy.inFlight === 0);

say("verifying erasures");
for (const tenant of tenants) await verifyErasures(rig, tenant);
await verifyBytesGone(rig, cluster.proxy.lateWrites);
say("reading everything back");
await pMap(ledger.runs, (run) => verifyRun(rig, run), { concurrency: 4 });
say("verifying the logs");
const entries = await verifyLogs(rig);
say("letting the cleanup run");
await letCleanupRun(rig);
await verifyBytesGone(rig);
say("checking the vault");
const checked = await verifyCheck(rig);
await Promise.all(cluster.replicas.map((replica) => replica.stop("SIGTERM")));

say("done");
console.table({
  "artifacts acknowledged": ledger.acknowledged.length,
  "MiB acknowledged": Math.round(ledger.acknowledged.reduce((sum, { size }) => sum + size, 0) / 2 ** 20),
  "artifacts erased": ledger.acknowledged.filter(mayBeErased).length,
  "requests sent": caller.counts.requests,
  "calls tried again": caller.counts.retried,
  "store requests interfered with": cluster.proxy.hits,
  "objects written to late": cluster.proxy.lateWrites.size,
  "key rotations": (await cluster.query("select sum(key_version - 1)::int as count from tenants"))[0].count,
  "log entries": entries,
  "objects checked": checked.objects,
});
const passed = findings.passed(CHECKS.filter((check) => check !== "memory is flat" || formName === "soak"));
process.exit(passed ? 0 : 1);
