import { Strongroom, StrongroomError, type StrongroomOptions } from "../../src/sdk/index.ts";
import type { TestVault } from "../support/vault.ts";
import { type Fault, startProxy } from "./proxy.ts";

/** A fresh tenant, with SDK clients for a writer and for someone who may read the runs `run` and `other`. */
export async function setUp(vault: TestVault) {
  const tenant = await vault.tenant();
  const { token } = await tenant.service("writer", "resumer");
  const connect = (options: StrongroomOptions = {}) => new Strongroom({ url: vault.url, token, ...options });
  const granted = await tenant.reader({ run_ids: ["run", "other"] });
  const reader = connect({ token: granted.token });
  /** The same reader, behind a faulty proxy. */
  const through = async (fault: Fault) =>
    connect({ token: granted.token, url: (await startProxy(vault.url, fault)).url });
  const idsIn = async (run_id: string) =>
    (await reader.artifacts.list({ run_id, limit: 1000 }).all()).map((artifact) => artifact.artifact_id);
  const person = async (...roles: string[]) => connect({ token: (await tenant.person(...roles)).token });
  return { tenant, token, connect, person, writer: connect(), reader, through, idsIn };
}

export async function failure(call: Promise<unknown>): Promise<StrongroomError> {
  const outcome = await call.catch((error) => error);
  if (outcome instanceof StrongroomError) return outcome;
  throw new Error("Expected a StrongroomError", { cause: outcome });
}

export const META = { run_id: "run", kind: "prompt" };
