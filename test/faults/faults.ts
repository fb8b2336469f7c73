import { setTimeout as sleep } from "node:timers/promises";
import type { Daemon } from "../support/programs.ts";
import { type Cluster, type Replica, waitUntil } from "./cluster.ts";
import type { Mode } from "./proxy.ts";
import type { Random } from "./random.ts";

export interface Fault {
  name: string;
  part: "replica" | "database" | "store";
  /** Resolves once the fault is over. */
  strike(ms: number, replica: Replica): Promise<unknown>;
}

function faultsOf({ postgres, minio, proxy, replicas, query }: Cluster): Fault[] {
  const restart = async (ms: number, replica: Replica, how: "SIGKILL" | "SIGTERM") => {
    await replica.stop(how);
    await sleep(ms / 4);
    await replica.start();
  };
  const crash = (daemon: Daemon) => async (ms: number) => {
    await daemon.kill();
    await sleep(ms / 2);
    await daemon.restart();
  };
  const misbehave = (mode: Mode): Fault => ({
    name: `store ${mode}`,
    part: "store",
    async strike(ms) {
      const before = proxy.hits;
      proxy.mode = mode;
      await sleep(ms);
      await waitUntil(`a request meets the ${mode} store`, () => proxy.hits > before);
      proxy.mode = undefined;
    },
  });
  const modes: Mode[] = ["slow", "late", "failing", "full", "corrupting requests", "corrupting responses"];

  return [
    { name: "replica killed", part: "replica", strike: (ms, replica) => restart(ms, replica, "SIGKILL") },
    { name: "replica stopped", part: "replica", strike: (ms, replica) => restart(ms, replica, "SIGTERM") },
    {
      name: "both replicas killed",
      part: "replica",
      strike: (ms) => Promise.all(replicas.map((replica) => restart(ms, replica, "SIGKILL"))),
    },
    {
      name: "replica frozen",
      part: "replica",
      async strike(ms, replica) {
        replica.signal("SIGSTOP");
        await sleep(ms);
        replica.signal("SIGCONT");
      },
    },
    { name: "database crashed", part: "database", strike: crash(postgres) },
    {
      name: "database connections cut",
      part: "database",
      strike: () =>
        query("select pg_terminate_backend(pid) from pg_stat_activity where application_name = 'strongroom'"),
    },
    { name: "store crashed", part: "store", strike: crash(minio) },
    ...modes.map(misbehave),
  ];
}

/** Deals every kind of fault before it repeats one. Those of a round strike different parts, at the same time. */
export function* rounds(cluster: Cluster, random: Random, count: number): Generator<Fault[]> {
  const deck: Fault[] = [];
  while (deck.length < count) deck.push(...random.shuffled(faultsOf(cluster)));
  let round: Fault[] = [];
  for (const fault of deck.slice(0, count)) {
    const joins = !round.some(({ part }) => part === fault.part) && random.chance(0.6);
    if (round.length > 0 && !joins) {
      yield round;
      round = [];
    }
    round.push(fault);
  }
  yield round;
}
