import type { Logger } from "pino";
import type { SealDeps } from "../audit/seal.ts";
import type { AuthorizeDeps } from "../identity/authorize.ts";
import type { NotifyDeps } from "../notify/notify.ts";
import type { ErasureConfig } from "./config.ts";

export interface ErasureDeps extends AuthorizeDeps, SealDeps {
  connections: Record<string, ErasureConfig & NotifyDeps["connections"][string]>;
  log: Logger;
  publicUrl: string;
}
